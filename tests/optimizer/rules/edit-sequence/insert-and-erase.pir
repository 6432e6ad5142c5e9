# rules: edit-sequence, read-sequence
graph(%a: f32[1], %b: f32[2], %d: f32[3]) {
  %none = sequence() {element=f32}
  %one = sequence_insert(%none, %a)
  %two = sequence_insert(%one, %b, i64[] -1)
  %three = sequence_insert(%two, %d, i64[] 2)
  %rest = sequence_erase(%three, i64[] 1)
  %y = sequence_concat(%rest)
  yield %y
}
--- expect
graph(%a: f32[1], %b: f32[2], %d: f32[3]) {
  %y = concat(%b, %d)
  yield %y
}
