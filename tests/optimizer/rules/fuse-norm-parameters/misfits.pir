graph(%x: f32[2,2]) {
  %a = layer_norm(%x) {axis=1, epsilon=0.125}
  %by_row = mul(%a, f32[2,1] [2, 3])
  %b = layer_norm(%x, _, f32[2] [4, 5]) {axis=1, epsilon=0.125}
  %after_bias = mul(%b, f32[2] [2, 3])
  %c = rms_norm(%x) {axis=1, epsilon=0.125}
  %shifted = add(%c, f32[2] [2, 3])
  yield %by_row, %after_bias, %shifted
}
--- unchanged
