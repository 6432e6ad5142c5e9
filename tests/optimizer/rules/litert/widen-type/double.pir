graph(%x: f64[4]) {
  %y = sqrt(%x)
  yield %y
}
--- unchanged
