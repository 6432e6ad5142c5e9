# rules: multiply-patches, fold-constants
# sizes: h=7
graph(%x: f32[2,h,6,32]) {
  %w = dequantize(i4[8,3,2,32] ..., f32[8,3,2,2] ...) {to=f32, axis=3, block=16}
  %y = conv(%x, %w, f32[8] ...) {strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1], activation=relu}
  yield %y
}
--- without conv
