graph(%q: i8[1,4,4,2]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %c = add(%a, f32[4,2] [1, 2, 3, 4, 5, 6, 7, 8])
  %y = quantize(%c, f32[] 0.0173, i8[] -3) {to=i8}
  yield %y
}
--- unchanged
