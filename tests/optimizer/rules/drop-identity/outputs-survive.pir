graph(%x: f32[2]) {
  %y1 = activation(%x) {activation=relu}
  %y2 = identity(%y1)
  %y3 = identity(%x)
  yield %y1, %y2, %y3
}
--- expect
graph(%x: f32[2]) {
  %y = activation(%x) {activation=relu}
  yield %y, %y, %x
}
