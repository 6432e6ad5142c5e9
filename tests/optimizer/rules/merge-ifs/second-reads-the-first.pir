graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a = if(%c) {
    %e = exp(%x)
    yield %e
  } {
    yield %y
  }
  %b = if(%c) {
    yield %a
  } {
    %n = neg(%a)
    yield %n
  }
  yield %a, %b
}
--- expect
graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a, %b = if(%c) {
    %e = exp(%x)
    yield %e, %e
  } {
    %n = neg(%y)
    yield %y, %n
  }
  yield %a, %b
}
