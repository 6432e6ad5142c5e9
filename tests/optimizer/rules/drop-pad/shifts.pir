graph(%x: f32[3]) {
  %y = pad(%x, i64[2] [1, -1])
  yield %y
}
--- unchanged
