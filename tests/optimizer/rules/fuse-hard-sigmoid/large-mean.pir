graph(%x: f32[n,4]) {
  %a = sub(%x, f32[] 1000000)
  %b = activation(%a) {activation=clamp, beta=6}
  %y = div(%b, f32[] 6)
  yield %y
}
--- unchanged
