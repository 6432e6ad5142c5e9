graph(%x: f32[1,6,6,2]) {
  %y = conv_transpose(%x, f32[3,4,4,2] ...) {strides=[2,2], pads=[1,1,1,1], groups=1}
  yield %y
}
--- unchanged
