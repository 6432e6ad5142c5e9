graph(%a: f32[2], %c: bool[], %g: bool[]) {
  %s = if(%c) {
    %one = sequence(%a)
    yield %one
  } {
    %two = sequence(%a, %a)
    yield %two
  }
  %y = if(%g) {
    %item = sequence_at(%s, i64[] 1)
    yield %item
  } {
    yield %a
  }
  yield %y
}
--- unchanged
