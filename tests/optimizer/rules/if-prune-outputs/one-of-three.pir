graph(%x: f32[2], %c: bool[]) {
  %a, %b, %d = if(%c) {
    %e = exp(%x)
    %n = neg(%x)
    yield %e, %n, %x
  } {
    %s = sin(%x)
    yield %x, %s, %s
  }
  yield %b
}
--- expect
graph(%x: f32[2], %c: bool[]) {
  %b = if(%c) {
    %n = neg(%x)
    yield %n
  } {
    %s = sin(%x)
    yield %s
  }
  yield %b
}
