graph(%x: f64[4]) {
  %y = erf(%x)
  yield %y
}
--- unchanged
