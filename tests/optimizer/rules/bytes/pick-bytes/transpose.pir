graph(%q: i8[1,4,4,2]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %y = transpose(%a) {permutation=[0,3,1,2]}
  yield %y
}
--- expect
graph(%q: i8[1,4,4,2]) {
  %b = transpose(%q) {permutation=[0,3,1,2]}
  %y = dequantize(%b, f32[] 0.0213, i8[] 7) {to=f32}
  yield %y
}
