graph(%x: f32[n]) {
  %chunks = sequence_split(%x, i64[] 2)
  %last = sequence_at(%chunks, i64[] -1)
  yield %last
}
--- unchanged
