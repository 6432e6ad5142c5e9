graph(%x: f32[2,3]) {
  %y = activation(%x) {activation=elu, alpha=2}
  yield %y
}
--- expect
graph(%x: f32[2,3]) {
  %0 = activation(%x) {activation=relu}
  %1 = min(%x, f32[] 0)
  %2 = activation(%1) {activation=elu, alpha=1}
  %3 = mul(%2, f32[] 2)
  %y = add(%0, %3)
  yield %y
}
