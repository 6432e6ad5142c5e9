graph(%x: f32[521,2]) {
  %y = dft(%x) {inverse=true}
  yield %y
}
--- without dft
