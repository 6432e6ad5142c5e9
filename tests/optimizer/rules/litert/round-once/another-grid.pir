graph(%x: i8[2,3]) {
  %a = dequantize(%x, f32[] 0.25) {to=f32}
  %t = transpose(%a)
  %q = quantize(%t, f32[] 0.5) {to=i8}
  %y = dequantize(%q, f32[] 0.5) {to=f32}
  yield %y
}
--- unchanged
