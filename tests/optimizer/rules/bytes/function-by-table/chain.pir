graph(%q: i8[1,4,4,2]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %b = sin(%a)
  %c = mul(%a, %b)
  %y = quantize(%c, f32[] 0.0173, i8[] -3) {to=i8}
  yield %y
}
--- without sin
