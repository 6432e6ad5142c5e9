graph(%x: f32[n,5,2]) {
  %y = dft(%x) {inverse=true}
  yield %y
}
--- without dft
