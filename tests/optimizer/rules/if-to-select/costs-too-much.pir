graph(%x: f32[1000], %c: bool[]) {
  %y = if(%c) {
    %e = exp(%x)
    yield %e
  } {
    yield %x
  }
  yield %y
}
--- unchanged
