graph(%x: f32[64]) {
  %y = asin(%x)
  yield %y
}
--- without asin
