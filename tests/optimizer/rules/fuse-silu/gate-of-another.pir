graph(%x: f32[n,4], %z: f32[n,4]) {
  %gate = activation(%z) {activation=sigmoid}
  %y = mul(%x, %gate)
  yield %y
}
--- unchanged
