graph(%x: f32[2], %c: bool[]) {
  %o = if(%c) {
    %full = optional(%x)
    yield %full
  } {
    %empty = optional() {element=f32}
    yield %empty
  }
  %y = if(%c) {
    %item = optional_get(%o)
    yield %item
  } {
    yield %x
  }
  yield %y
}
--- unchanged
