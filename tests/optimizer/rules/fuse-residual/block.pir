# rules: fuse-residual, fuse-activation
graph(%x: f32[n,3]) {
  %main = dense(%x, f32[2,3] ...)
  %shortcut = dense(%x, f32[2,3] 1)
  %sum = add(%main, %shortcut)
  %y = activation(%sum) {activation=relu}
  yield %y
}
--- expect
graph(%x: f32[n,3]) {
  %main = dense(%x, f32[2,3] ...)
  %y = dense(%x, f32[2,3] 1, _, %main) {activation=relu}
  yield %y
}
