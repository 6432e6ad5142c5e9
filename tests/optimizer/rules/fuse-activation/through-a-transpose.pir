graph(%x: f32[n,3]) {
  %y = dense(%x, f32[2,3] ...)
  %sizes = shape(%y) {start=0, end=2}
  %turned = transpose(%y)
  %z = activation(%turned) {activation=clamp, alpha=-0.5, beta=0.5}
  yield %z, %sizes
}
--- expect
graph(%x: f32[n,3]) {
  %y = dense(%x, f32[2,3] ...) {activation=clamp, alpha=-0.5, beta=0.5}
  %sizes = shape(%y) {start=0, end=2}
  %turned = transpose(%y)
  yield %turned, %sizes
}
