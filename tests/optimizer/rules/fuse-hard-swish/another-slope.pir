graph(%x: f32[n,4]) {
  %gate = activation(%x) {activation=hard_sigmoid, alpha=0.2, beta=0.5}
  %y = mul(%x, %gate)
  yield %y
}
--- unchanged
