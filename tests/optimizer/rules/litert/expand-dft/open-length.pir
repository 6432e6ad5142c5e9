graph(%x: f32[n,2]) {
  %y = dft(%x)
  yield %y
}
--- without dft
