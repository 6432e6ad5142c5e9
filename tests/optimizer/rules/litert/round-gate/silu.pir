graph(%x: f32[2]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %b = activation(%a) {activation=silu}
  %y = quantize(%b, f32[] 0.5) {to=i8}
  yield %y
}
--- expect
graph(%x: f32[2]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %gate = activation(%a) {activation=sigmoid}
  %bytes = quantize(%gate, f32[] 0.00390625, i8[] -128) {to=i8}
  %rounded = dequantize(%bytes, f32[] 0.00390625, i8[] -128) {to=f32}
  %b = mul(%a, %rounded)
  %y = quantize(%b, f32[] 0.5) {to=i8}
  yield %y
}
