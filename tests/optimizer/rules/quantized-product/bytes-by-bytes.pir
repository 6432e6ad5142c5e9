# rules: quantized-product, fold-constants
graph(%x: u8[2,64]) {
  %a = dequantize(%x, f32[] 0.5, u8[] 1) {to=f32}
  %w = dequantize(i8[32,64] 3, f32[] 0.25) {to=f32}
  %y = dense(%a, %w, f32[32] 1)
  yield %y
}
--- without dense
