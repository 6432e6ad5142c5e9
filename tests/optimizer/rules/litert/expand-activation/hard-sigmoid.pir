graph(%x: f32[2,3]) {
  %y = activation(%x) {activation=hard_sigmoid, alpha=0.4, beta=0.5}
  yield %y
}
--- expect
graph(%x: f32[2,3]) {
  %0 = mul(%x, f32[] 0.4)
  %1 = add(%0, f32[] 0.5)
  %2 = activation(%1) {activation=relu}
  %y = min(%2, f32[] 1)
  yield %y
}
