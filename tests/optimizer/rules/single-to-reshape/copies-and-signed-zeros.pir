# math: exact
graph(%x: f32[1] = f32[1] -0.0) {
  %g = gather(%x, i64[2] 0)
  %s = reduce_sum(%x)
  yield %g, %s
}
--- unchanged
