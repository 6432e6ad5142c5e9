graph(%x: f64[2]) {
  %y = sin(%x)
  yield %y
}
--- unchanged
