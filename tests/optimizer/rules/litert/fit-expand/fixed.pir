graph(%x: f32[2,1]) {
  %y = expand(%x, i64[1] 3)
  yield %y
}
--- unchanged
