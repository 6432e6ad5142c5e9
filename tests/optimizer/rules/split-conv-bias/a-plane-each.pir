# lower: Conv
graph(%x: f32[1,2,2,1]) {
  %y = conv(%x, f32[2,1,1,1] 0, f32[2] [10, -20]) {groups=1, activation=relu}
  yield %y
}
--- expect
graph(%x: f32[1,2,2,1]) {
  %sums = conv(%x, f32[2,1,1,1] 0) {groups=1}
  %biased = add(%sums, f32[2] [10, -20])
  %y = activation(%biased) {activation=relu}
  yield %y
}
