graph(%x: f32[1,h,3,4]) {
  %y = conv_transpose(%x, f32[6,3,2,2] ..., f32[6] ...) {strides=[2,3], dilations=[1,2], groups=2}
  yield %y
}
--- without conv_transpose
