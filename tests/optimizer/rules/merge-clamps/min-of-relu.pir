graph(%x: f32[8]) {
  %a = max(%x, f32[] 0)
  %y = min(f32[] 1, %a)
  yield %y
}
--- expect
graph(%x: f32[8]) {
  %y = activation(%x) {activation=clamp, beta=1}
  yield %y
}
