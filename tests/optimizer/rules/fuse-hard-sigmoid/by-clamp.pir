graph(%x: f32[n,4]) {
  %a = add(%x, f32[] 2)
  %b = activation(%a) {activation=clamp, beta=4}
  %y = div(%b, f32[] 4)
  yield %y
}
--- expect
graph(%x: f32[n,4]) {
  %y = activation(%x) {activation=hard_sigmoid, alpha=0.25, beta=0.5}
  yield %y
}
