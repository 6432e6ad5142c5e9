graph(%x: f32[n,m,4]) {
  %y = unsqueeze(%x, i64[1] 0)
  yield %y
}
--- unchanged
