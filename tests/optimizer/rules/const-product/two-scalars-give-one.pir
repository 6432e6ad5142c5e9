# rules: merge-const-mul
graph(%x: f32[3,1]) {
  %a = mul(%x, f32[] 2)
  %b = mul(%a, f32[] 4)
  yield %b
}
--- expect
graph(%x: f32[3,1]) {
  %y = mul(%x, f32[] 8)
  yield %y
}
