graph(%x: f32[n,4]) {
  %y = reshape(%x, i64[3] [0, 2, 2])
  yield %y
}
--- unchanged
