graph(%x: f32[1,4,4,2]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %b = activation(%a) {activation=hard_swish}
  %y = quantize(%b, f32[] 0.05) {to=i8}
  yield %y
}
--- unchanged
