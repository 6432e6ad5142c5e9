graph(%x: f32[2,3]) {
  %y = activation(%x) {activation=clamp, beta=6}
  yield %y
}
--- unchanged
