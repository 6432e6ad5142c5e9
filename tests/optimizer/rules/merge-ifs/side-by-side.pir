graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a = if(%c) {
    yield %x
  } {
    yield %y
  }
  %e = exp(%a)
  %b = if(%c) {
    yield %y
  } {
    yield %x
  }
  yield %e, %b
}
--- expect
graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a, %b = if(%c) {
    yield %x, %y
  } {
    yield %y, %x
  }
  %e = exp(%a)
  yield %e, %b
}
