graph(%x: f32[1,h,w,2]) {
  %y = conv(%x, f32[3,3,3,2] ...) {pads=[1,1,1,1], groups=1}
  yield %y
}
--- unchanged
