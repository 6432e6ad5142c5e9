# lower: Conv
graph(%x: f32[1,2,2,1]) {
  %y = conv(%x, f32[2,1,1,1] 1) {groups=1}
  yield %y
}
--- unchanged
