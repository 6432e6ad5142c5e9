graph(%c: bool[]) {
  %a = if(%c) {
    yield bool[1] true
  } {
    yield bool[] false
  }
  yield %a
}
--- unchanged
