# math: exact
graph(%x: f32[2], %b: bool[2]) {
  %n = neg(%x)
  %y = neg(%n)
  %m = not(%b)
  %c = not(%m)
  yield %y, %c
}
--- expect
graph(%x: f32[2], %b: bool[2]) {
  yield %x, %b
}
