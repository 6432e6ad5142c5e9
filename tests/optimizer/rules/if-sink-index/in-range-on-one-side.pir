# rules: if-sink-index, read-sequence, if-prune-outputs
graph(%a: f32[2], %b: f32[2], %d: f32[2], %c: bool[]) {
  %s = if(%c) {
    %two = sequence(%a, %b)
    yield %two
  } {
    %three = sequence(%b, %a, %d)
    yield %three
  }
  %y = sequence_at(%s, i64[] 2)
  yield %y
}
--- expect
graph(%a: f32[2], %b: f32[2], %d: f32[2], %c: bool[]) {
  %y = if(%c) {
    %two = sequence(%a, %b)
    %missing = sequence_at(%two, i64[] 2)
    yield %missing
  } {
    yield %d
  }
  yield %y
}
