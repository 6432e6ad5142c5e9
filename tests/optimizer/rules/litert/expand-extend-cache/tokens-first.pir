graph(%cache: f32[3,2,1,2], %rows: f32[2,2,1,2]) {
  %y = extend_cache(%cache, %rows, i64[1] 3, i64[1] 2, i64[5] 0)
  yield %y
}
--- unchanged
