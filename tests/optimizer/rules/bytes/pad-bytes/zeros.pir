graph(%q: i8[1,4,4,2]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %y = pad(%a, i64[8] [0, 1, 0, 0, 0, 1, 0, 0])
  yield %y
}
--- expect
graph(%q: i8[1,4,4,2]) {
  %b = pad(%q, i64[8] [0, 1, 0, 0, 0, 1, 0, 0], i8[] 7)
  %y = dequantize(%b, f32[] 0.0213, i8[] 7) {to=f32}
  yield %y
}
