graph(%q: i8[1,4,4,2]) {
  %a = dequantize(%q, f32[] 0.0173, i8[] -3) {to=f32}
  %c = resize(%a, i64[4] [1, 3, 3, 2]) {interpolation=linear, coordinates=asymmetric}
  %y = quantize(%c, f32[] 0.0173, i8[] -3) {to=i8}
  yield %y
}
--- without dequantize
