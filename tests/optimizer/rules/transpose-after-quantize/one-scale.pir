graph(%x: f32[2,3]) {
  %t = transpose(%x) {permutation=[1,0]}
  %y = quantize(%t, f32[] 0.1) {to=i8}
  yield %y
}
--- expect
graph(%x: f32[2,3]) {
  %q = quantize(%x, f32[] 0.1) {to=i8}
  %y = transpose(%q) {permutation=[1,0]}
  yield %y
}
