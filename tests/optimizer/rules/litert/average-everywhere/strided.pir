graph(%x: f32[1,4,4,2]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %b = average_pool(%a) {window=[3,3], strides=[2,2], pads=[1,1,1,1]}
  %y = quantize(%b, f32[] 0.0173) {to=i8}
  yield %y
}
--- expect
graph(%x: f32[1,4,4,2]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %all = average_pool(%a) {window=[3,3], padding=same_upper}
  %b = slice(%all, i64[3] [0, 0, 0], i64[3] [1, 3, 3], i64[3] [0, 1, 2], i64[3] [1, 2, 2])
  %y = quantize(%b, f32[] 0.0173) {to=i8}
  yield %y
}
