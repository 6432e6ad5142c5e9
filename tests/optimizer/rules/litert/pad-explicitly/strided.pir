graph(%x: f32[1,6,6,2]) {
  %y = conv(%x, f32[3,3,3,2] ...) {strides=[2,2], pads=[1,1,1,1], groups=1}
  yield %y
}
--- expect
graph(%x: f32[1,6,6,2]) {
  %1 = f32[3,3,3,2] ...
  %0 = pad(%x, i64[8] [0, 1, 1, 0, 0, 0, 0, 0], f32[] 0)
  %y = conv(%0, %1) {strides=[2,2], groups=1}
  yield %y
}
