# rules: if-to-select
graph(%x: f32[1], %y: f32[3], %c: bool[]) {
  %z = if(%c) {
    yield %x
  } {
    yield %y
  }
  yield %z
}
--- unchanged
