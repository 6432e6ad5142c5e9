# rules: if-to-select
graph(%t: f32[3], %i: i64[] = i64[] 7) {
  %c = less(%i, i64[] 3)
  %y = if(%c) {
    %g = gather(%t, %i)
    yield %g
  } {
    yield f32[] 0
  }
  yield %y
}
--- unchanged
