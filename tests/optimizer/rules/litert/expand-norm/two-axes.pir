graph(%x: f32[n,2,3]) {
  %y = layer_norm(%x, f32[6] ..., f32[6] ...) {axis=1, epsilon=0.001}
  yield %y
}
--- without layer_norm
