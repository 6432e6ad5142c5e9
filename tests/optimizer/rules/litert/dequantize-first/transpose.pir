graph(%x: f32[2,3]) {
  %q = quantize(%x, f32[] 0.5) {to=i8}
  %t = transpose(%q)
  %y = dequantize(%t, f32[] 0.5) {to=f32}
  yield %y
}
--- expect
graph(%x: f32[2,3]) {
  %q = quantize(%x, f32[] 0.5) {to=i8}
  %0 = dequantize(%q, f32[] 0.5) {to=f32}
  %y = transpose(%0)
  yield %y
}
