graph(%x: f32[8]) {
  %a = activation(%x) {activation=clamp, alpha=-2, beta=-1}
  %y = activation(%a) {activation=clamp, alpha=1, beta=2}
  yield %y
}
--- expect
graph(%x: f32[8]) {
  %y = activation(%x) {activation=clamp, alpha=1, beta=1}
  yield %y
}
