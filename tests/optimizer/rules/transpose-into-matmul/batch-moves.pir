graph(%a: f32[2,2,2]) {
  %turned = transpose(%a) {permutation=[1,2,0]}
  %y = matmul(%a, %turned)
  yield %y
}
--- unchanged
