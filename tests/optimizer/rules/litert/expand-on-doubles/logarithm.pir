graph(%x: f64[16]) {
  %y = log(%x)
  yield %y
}
--- without log
