graph(%x: f32[2,3]) {
  %q = quantize(%x, f32[] 0.5) {to=i8}
  %t = transpose(%q)
  %y = dequantize(%t, f32[3] [1, 2, 3]) {to=f32}
  yield %y
}
--- unchanged
