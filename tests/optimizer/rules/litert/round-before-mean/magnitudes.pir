graph(%x: f32[3]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %c = abs(%a)
  %b = reduce_mean(%c)
  %y = quantize(%b, f32[] 0.05) {to=i8}
  yield %y
}
--- expect
graph(%x: f32[3]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %c = abs(%a)
  %bytes = quantize(%c, f32[] 0.02, i8[] -128) {to=i8}
  %rounded = dequantize(%bytes, f32[] 0.02, i8[] -128) {to=f32}
  %b = reduce_mean(%rounded)
  %y = quantize(%b, f32[] 0.05) {to=i8}
  yield %y
}
