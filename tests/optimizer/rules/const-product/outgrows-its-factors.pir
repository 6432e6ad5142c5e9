# rules: merge-const-mul
graph(%x: f32[3,1]) {
  %a = mul(%x, f32[3,1] [1, 2, 3])
  %b = mul(%a, f32[1,3] [4, 5, 6])
  yield %b
}
--- unchanged
