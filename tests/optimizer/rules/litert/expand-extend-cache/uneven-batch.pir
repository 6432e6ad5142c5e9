graph(%cache: f32[2,1,3,2], %rows: f32[2,1,2,2]) {
  %y = extend_cache(%cache, %rows, i64[2,1] [3, 1], i64[1] 2, i64[6] 0) {axis=2}
  yield %y
}
--- without extend_cache
