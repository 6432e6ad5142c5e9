graph(%x: f32[n,6], %c: f32[6], %s: f32[6]) {
  %y = rotary(%x, %c, %s) {interleaved=true}
  yield %y
}
--- without rotary
