graph(%x: f32[1,6,6,2]) {
  %y = conv(%x, f32[3,3,3,2] ...) {groups=1}
  yield %y
}
--- unchanged
