graph(%x: f32[n,4], %up: f32[n,4]) {
  %gate = activation(%x) {activation=sigmoid}
  %a = mul(%up, %gate)
  %y = mul(%a, %x)
  yield %y
}
--- expect
graph(%x: f32[n,4], %up: f32[n,4]) {
  %a = activation(%x) {activation=silu}
  %y = mul(%a, %up)
  yield %y
}
