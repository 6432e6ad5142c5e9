graph(%x: f32[2], %y: f32[2], %c: bool[1]) {
  %n = not(%c)
  %s = squeeze(%n)
  %z = if(%s) {
    yield %x
  } {
    yield %y
  }
  yield %z
}
--- expect
graph(%x: f32[2], %y: f32[2], %c: bool[1]) {
  %z = if(%c) {
    yield %y
  } {
    yield %x
  }
  yield %z
}
