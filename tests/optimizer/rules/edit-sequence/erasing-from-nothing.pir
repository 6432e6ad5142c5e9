# runs: never
graph(%a: f32[1]) {
  %none = sequence() {element=f32}
  %less = sequence_erase(%none)
  %n = sequence_length(%less)
  yield %n
}
--- unchanged
