graph(%x: f32[1,4,4,2]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %b = average_pool(%a) {window=[3,3], pads=[1,1,1,1], count_pads=true}
  %y = quantize(%b, f32[] 0.0173) {to=i8}
  yield %y
}
--- without average_pool
