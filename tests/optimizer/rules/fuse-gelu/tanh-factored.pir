graph(%x: f32[n,4]) {
  %half = mul(%x, f32[] 0.5)
  %a = mul(%x, f32[] 0.7978845608)
  %b = mul(%x, f32[] 0.044715)
  %c = mul(%b, %x)
  %d = add(%c, f32[] 1)
  %e = mul(%a, %d)
  %f = activation(%e) {activation=tanh}
  %g = add(%f, f32[] 1)
  %y = mul(%half, %g)
  yield %y
}
--- expect
graph(%x: f32[n,4]) {
  %y = activation(%x) {activation=gelu_tanh}
  yield %y
}
