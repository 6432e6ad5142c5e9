graph(%x: f32[n,4]) {
  %gate = activation(%x) {activation=hard_sigmoid, alpha=0.16666667, beta=0.5}
  %y = mul(%x, %gate)
  yield %y
}
--- expect
graph(%x: f32[n,4]) {
  %y = activation(%x) {activation=hard_swish}
  yield %y
}
