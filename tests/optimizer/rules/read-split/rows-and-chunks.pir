graph(%x: f32[3,5], %i: i64[]) {
  %rows = sequence_split(%x)
  %row = sequence_at(%rows, %i)
  %chunks = sequence_split(%x, i64[] 2) {axis=1}
  %last = sequence_at(%chunks, i64[] -1)
  yield %row, %last
}
--- expect
graph(%x: f32[3,5], %i: i64[]) {
  %row = gather(%x, %i)
  %last = slice(%x, i64[1] 4, i64[1] 5, i64[1] 1)
  yield %row, %last
}
