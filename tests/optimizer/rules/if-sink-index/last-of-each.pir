# rules: if-sink-index, read-sequence, if-prune-outputs
graph(%a: f32[2], %b: f32[2], %d: f32[2], %c: bool[]) {
  %s = if(%c) {
    %two = sequence(%a, %b)
    yield %two
  } {
    %three = sequence(%b, %a, %d)
    yield %three
  }
  %y = sequence_at(%s, i64[] -1)
  %n = sequence_length(%s)
  yield %y, %n
}
--- expect
graph(%a: f32[2], %b: f32[2], %d: f32[2], %c: bool[]) {
  %y, %n = if(%c) {
    yield %b, i64[] 2
  } {
    yield %d, i64[] 3
  }
  yield %y, %n
}
