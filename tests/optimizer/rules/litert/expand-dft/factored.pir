graph(%x: f32[630,2]) {
  %y = dft(%x) {inverse=true}
  yield %y
}
--- without dft
