# math: exact
graph(%x: f32[8,6]) {
  %turned = transpose(%x)
  %bytes = quantize(%turned, f32[6] [1, 2, 3, 4, 5, 6]) {to=i8, axis=0}
  %y = dequantize(%bytes, f32[] 2) {to=f32}
  yield %y
}
--- expect
graph(%x: f32[8,6]) {
  %bytes = quantize(%x, f32[6] [1, 2, 3, 4, 5, 6]) {to=i8, axis=1}
  %turned = transpose(%bytes) {permutation=[1,0]}
  %y = dequantize(%turned, f32[] 2) {to=f32}
  yield %y
}
