graph(%x: f32[2], %c: bool[], %d: bool[]) {
  %a = exp(%x)
  %y = if(%c) {
    %z = if(%d) {
      yield %a
    } {
      yield %x
    }
    yield %z
  } {
    yield %x
  }
  yield %y
}
--- unchanged
