# math: exact
graph(%x: f32[n,3]) {
  %a = pad(%x, i64[2] [1, 2], f32[] 0, i64[1] -1)
  %b = pad(%a, i64[4] [1, 1, 0, 0])
  yield %b
}
--- expect
graph(%x: f32[n,3]) {
  %b = pad(%x, i64[4] [1, 2, 0, 2])
  yield %b
}
