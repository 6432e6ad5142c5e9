graph(%x: f32[3,2,4]) {
  %y, %h, %c = lstm(%x, f32[8,4] ..., f32[8,2] ..., f32[16] ...) {reverse=true}
  yield %y, %h, %c
}
--- without lstm
