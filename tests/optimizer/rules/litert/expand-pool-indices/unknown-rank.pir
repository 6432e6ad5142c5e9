# runs: never
graph(%x: f32[1,4,2], %s: i64[k]) {
  %u = reshape(%x, %s)
  %y = max_pool_indices(%u) {window=[2]}
  yield %y
}
--- unchanged
