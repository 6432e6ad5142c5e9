graph(%x: f32[1,6,2]) {
  %y = conv(%x, f32[3,2,2] ...) {strides=[2], pads=[1,0], groups=1}
  yield %y
}
--- expect
graph(%x: f32[1,6,2]) {
  %1 = f32[3,1,2,2] ...
  %0 = unsqueeze(%x, i64[1] 1)
  %2 = conv(%0, %1) {strides=[1,2], pads=[0,1,0,0], groups=1}
  %y = squeeze(%2, i64[1] 1)
  yield %y
}
