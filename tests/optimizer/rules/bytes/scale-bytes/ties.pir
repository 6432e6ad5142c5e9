graph(%q: i8[1,4,4,2]) {
  %a = dequantize(%q, f32[] 1) {to=f32}
  %c = add(%a, f32[2] [0.5, 3])
  %y = quantize(%c, f32[] 1) {to=i8}
  yield %y
}
--- unchanged
