# What only dead nodes read is dead too, also within a branch.
graph(%x: f32[2], %c: bool[]) {
  %a = exp(%x)
  %b = if(%c) {
    %n = neg(%a)
    yield %n
  } {
    yield %x
  }
  yield %x
}
--- expect
graph(%x: f32[2], %c: bool[]) {
  yield %x
}
