graph(%x: f32[1,4,4,2]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %b = average_pool(%a) {window=[3,3], pads=[1,1,1,1]}
  %y = quantize(%b, f32[] 0.05) {to=i8}
  yield %y
}
--- unchanged
