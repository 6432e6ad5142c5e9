graph(%x: f32[2,3]) {
  %q = quantize(%x, f32[] 0.5) {to=i8}
  %y = dequantize(%q, f32[] 0.5) {to=f32}
  yield %y
}
--- unchanged
