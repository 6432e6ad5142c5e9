graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a = if(%c) {
    yield %x
  } {
    yield %y
  }
  %e = exp(%a)
  %b = if(%c) {
    yield %a
  } {
    yield %e
  }
  yield %b
}
--- unchanged
