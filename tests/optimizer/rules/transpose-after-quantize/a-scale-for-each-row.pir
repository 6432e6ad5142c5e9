graph(%x: f32[2,2]) {
  %t = transpose(%x) {permutation=[1,0]}
  %y = quantize(%t, f32[2] [0.1, 0.2]) {to=i8}
  yield %y
}
--- unchanged
