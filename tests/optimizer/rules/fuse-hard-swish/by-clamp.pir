graph(%x: f32[n,4]) {
  %a = add(%x, f32[] 3)
  %b = activation(%a) {activation=clamp, beta=6}
  %c = mul(%x, %b)
  %y = div(%c, f32[] 6)
  yield %y
}
--- expect
graph(%x: f32[n,4]) {
  %y = activation(%x) {activation=hard_swish}
  yield %y
}
