graph(%x: f32[2], %c: bool[]) {
  %y = if(%c) {
    yield %x
  } {
    %z = if(%c) {
      %e = exp(%x)
      yield %e
    } {
      %n = neg(%x)
      yield %n
    }
    yield %z
  }
  yield %y
}
--- expect
graph(%x: f32[2], %c: bool[]) {
  %y = if(%c) {
    yield %x
  } {
    %n = neg(%x)
    yield %n
  }
  yield %y
}
