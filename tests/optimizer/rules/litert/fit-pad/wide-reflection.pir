graph(%x: f32[2,3], %p: i64[4]) {
  %y = pad(%x, %p) {mode=reflect}
  yield %y
}
--- without pad
