graph(%a: f32[4], %b: f32[3]) {
  %c = concat(%a, %b)
  %y = quantize(%c, f32[] 0.0173) {to=i8}
  yield %y
}
--- expect
graph(%a: f32[4], %b: f32[3]) {
  %p = quantize(%a, f32[] 0.0173) {to=i8}
  %q = quantize(%b, f32[] 0.0173) {to=i8}
  %y = concat(%p, %q)
  yield %y
}
