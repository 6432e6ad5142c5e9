graph(%x: f32[2,3]) {
  %y = pad(%x, i64[4] [1, 2, 0, 2]) {mode=reflect}
  yield %y
}
--- unchanged
