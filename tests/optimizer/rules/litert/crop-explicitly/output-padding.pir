graph(%x: f32[1,6,6,2]) {
  %y = conv_transpose(%x, f32[3,3,3,2] ..., f32[3] ...) {strides=[2,2], pads=[1,1,1,1], groups=1, output_padding=[1,1]}
  yield %y
}
--- expect
graph(%x: f32[1,6,6,2]) {
  %0 = f32[3,3,3,2] ...
  %1 = conv_transpose(%x, %0, f32[3] [0.36367798, 0.6374817, -0.5629883]) {strides=[2,2], groups=1}
  %y = pad(%1, i64[8] [0, -1, -1, 0, 0, 0, 0, 0], f32[] 0)
  yield %y
}
