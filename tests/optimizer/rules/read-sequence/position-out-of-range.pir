# runs: never
graph(%a: f32[2]) {
  %s = sequence(%a)
  %item = sequence_at(%s, i64[] 1)
  yield %item
}
--- unchanged
