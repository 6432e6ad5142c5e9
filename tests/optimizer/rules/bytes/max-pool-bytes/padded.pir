graph(%q: i8[1,4,4,2]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %y = max_pool(%a) {window=[3,3], pads=[1,1,1,1]}
  yield %y
}
--- without max_pool
