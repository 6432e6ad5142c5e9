graph(%x: f32[2,3], %c: bool[3]) {
  %mask = select(%c, f32[] 0, f32[] -inf)
  %s = add(%x, %mask)
  yield %s
}
--- expect
graph(%x: f32[2,3], %c: bool[3]) {
  %mask = select(%c, f32[] 0, f32[] -inf)
  %0 = abs(%mask)
  %1 = equal(%0, f32[] inf)
  %2 = add(%x, %mask)
  %s = select(%1, %mask, %2)
  yield %s
}
