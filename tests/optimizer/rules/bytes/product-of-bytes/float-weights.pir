graph(%q: i8[8,2]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %c = dense(%a, f32[3,2] 0.3)
  %y = quantize(%c, f32[] 0.0173, i8[] -3) {to=i8}
  yield %y
}
--- unchanged
