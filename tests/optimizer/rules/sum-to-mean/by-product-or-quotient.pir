graph(%x: f32[n,3]) {
  %a = reduce_sum(%x, i64[1] -1)
  %b = div(%a, f32[] 3)
  %c = reduce_sum(%x, i64[1] 1) {keep_axes=true}
  %d = mul(f32[] 0.33333334, %c)
  yield %b, %d
}
--- expect
graph(%x: f32[n,3]) {
  %b = reduce_mean(%x, i64[1] -1)
  %d = reduce_mean(%x, i64[1] 1) {keep_axes=true}
  yield %b, %d
}
