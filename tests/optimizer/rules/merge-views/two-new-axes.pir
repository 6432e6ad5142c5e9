graph(%x: f32[n,m]) {
  %a = unsqueeze(%x, i64[1] 1)
  %b = unsqueeze(%a, i64[1] 2)
  yield %b
}
--- expect
graph(%x: f32[n,m]) {
  %b = unsqueeze(%x, i64[2] [1, 2])
  yield %b
}
