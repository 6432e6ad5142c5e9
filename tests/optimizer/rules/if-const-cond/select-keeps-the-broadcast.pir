graph(%x: f32[1], %y: f32[3]) {
  %z = select(bool[] true, %x, %y)
  yield %z
}
--- expect
graph(%x: f32[1], %y: f32[3]) {
  %z = expand(%x, i64[1] 3)
  yield %z
}
