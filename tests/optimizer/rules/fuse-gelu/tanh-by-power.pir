graph(%x: f32[n,4]) {
  %half = mul(%x, f32[] 0.5)
  %cube = pow(%x, f32[] 3)
  %a = mul(%cube, f32[] 0.044715)
  %b = add(%x, %a)
  %c = mul(%b, f32[] 0.7978845608)
  %d = activation(%c) {activation=tanh}
  %e = add(%d, f32[] 1)
  %y = mul(%half, %e)
  yield %y
}
--- expect
graph(%x: f32[n,4]) {
  %y = activation(%x) {activation=gelu_tanh}
  yield %y
}
