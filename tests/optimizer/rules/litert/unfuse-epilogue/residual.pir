graph(%x: f32[2,3], %r: f32[2,4]) {
  %y = dense(%x, f32[4,3] ..., f32[4] ..., %r) {activation=relu}
  yield %y
}
--- expect
graph(%x: f32[2,3], %r: f32[2,4]) {
  %0 = f32[4,3] ...
  %1 = dense(%x, %0, f32[4] [0.36367798, 0.6374817, -0.5629883, -0.061279297])
  %2 = add(%1, %r)
  %y = activation(%2) {activation=relu}
  yield %y
}
