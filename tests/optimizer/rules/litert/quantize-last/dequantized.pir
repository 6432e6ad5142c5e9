graph(%x: i8[2,3]) {
  %a = dequantize(%x, f32[] 0.25) {to=f32}
  %q = quantize(%a, f32[] 0.5) {to=i8}
  %t = transpose(%q)
  %y = dequantize(%t, f32[] 0.5) {to=f32}
  yield %y
}
--- unchanged
