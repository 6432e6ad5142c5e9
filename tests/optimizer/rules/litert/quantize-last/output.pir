graph(%x: i8[2,3]) {
  %a = dequantize(%x, f32[] 0.25) {to=f32}
  %q = quantize(%a, f32[] 0.5) {to=i8}
  %y = transpose(%q)
  yield %y
}
--- expect
graph(%x: i8[2,3]) {
  %a = dequantize(%x, f32[] 0.25) {to=f32}
  %q = quantize(%a, f32[] 0.5) {to=i8}
  %b = dequantize(%q, f32[] 0.5) {to=f32}
  %t = transpose(%b)
  %y = quantize(%t, f32[] 0.5) {to=i8}
  yield %y
}
