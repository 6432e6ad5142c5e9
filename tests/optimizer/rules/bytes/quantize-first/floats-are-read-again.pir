graph(%a: f32[4], %b: f32[3]) {
  %c = concat(%a, %b)
  %q = quantize(%c, f32[] 0.0173) {to=i8}
  %d = dequantize(%q, f32[] 0.0173) {to=f32}
  %y = sub(%c, %d)
  yield %y
}
--- unchanged
