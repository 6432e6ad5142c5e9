graph(%x: f32[n,m,4]) {
  %y = unsqueeze(%x, i64[2] [-1, 0])
  yield %y
}
--- expect
graph(%x: f32[n,m,4]) {
  %0 = unsqueeze(%x, i64[1] 0)
  %y = unsqueeze(%0, i64[1] 4)
  yield %y
}
