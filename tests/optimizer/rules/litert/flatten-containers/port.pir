# sizes: n=5
graph(%x: f32[2,n,3], %i: i64[]) {
  %all = sequence_split(%x, i64[] 2) {axis=1}
  %more = sequence_insert(%all, %x, %i)
  yield %more
}
--- unchanged
