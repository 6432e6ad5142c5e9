graph(%x: f32[], %y: f32[]) {
  %c = less(%x, %y)
  %z = if(%c) {
    yield %x
  } {
    yield %y
  }
  yield %z
}
--- unchanged
