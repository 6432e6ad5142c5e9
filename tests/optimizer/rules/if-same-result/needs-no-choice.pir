graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a, %b, %d, %e = if(%c) {
    yield %x, bool[1] false, %x, %x
  } {
    yield %x, bool[1] true, %y, %y
  }
  yield %a, %b, %d, %e
}
--- expect
graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %shaped = reshape(%c, i64[1] 1)
  %b = not(%shaped)
  %a, %unread, %d, %e = if(%c) {
    yield %x, bool[1] false, %x, %x
  } {
    yield %x, bool[1] true, %y, %y
  }
  yield %x, %b, %d, %d
}
