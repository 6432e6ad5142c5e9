graph(%q: i8[1,4,4,2]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %y = resize(%a, i64[4] [1, 7, 7, 2]) {interpolation=linear}
  yield %y
}
--- unchanged
