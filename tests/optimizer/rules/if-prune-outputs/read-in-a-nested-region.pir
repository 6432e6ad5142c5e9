graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a, %b = if(%c) {
    yield %x, %y
  } {
    yield %y, %x
  }
  %z = if(%c) {
    yield %a
  } {
    yield %b
  }
  yield %z
}
--- unchanged
