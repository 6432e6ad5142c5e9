graph(%x: f32[n,2,4], %s: f32[2,3]) {
  %y, %h = gru(%x, f32[9,4] ..., f32[9,3] ..., f32[18] ..., %s)
  yield %y, %h
}
--- without gru
