# rules: product-of-bytes, fold-constants
graph(%q: i8[8,2]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %w = dequantize(i8[3,2] [3, -7, 20, 11, -50, 9], f32[] 0.0111) {to=f32}
  %c = dense(%a, %w)
  %y = quantize(%c, f32[] 0.0173, i8[] -3) {to=i8}
  yield %y
}
--- without dense
