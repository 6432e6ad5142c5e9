graph(%x: f32[1,2,h,4]) {
  %padded = pad(%x, i64[8] [0, 0, 1, 0, 0, 0, 2, 3])
  %last = transpose(%padded) {permutation=[0,2,3,1]}
  %y = conv(%last, f32[2,3,3,2] ...) {strides=[2,2], pads=[0,1,0,0], groups=1}
  yield %y
}
--- expect
graph(%x: f32[1,2,h,4]) {
  %last = transpose(%x) {permutation=[0,2,3,1]}
  %y = conv(%last, f32[2,3,3,2] ...) {strides=[2,2], pads=[1,1,2,3], groups=1}
  yield %y
}
