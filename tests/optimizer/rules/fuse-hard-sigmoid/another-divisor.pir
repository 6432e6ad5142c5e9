graph(%x: f32[n,4]) {
  %b = activation(%x) {activation=clamp, beta=4}
  %y = div(%b, f32[] 6)
  yield %y
}
--- unchanged
