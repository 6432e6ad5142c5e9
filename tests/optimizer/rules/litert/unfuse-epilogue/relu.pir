graph(%x: f32[2,3]) {
  %y = dense(%x, f32[4,3] ...) {activation=relu}
  yield %y
}
--- unchanged
