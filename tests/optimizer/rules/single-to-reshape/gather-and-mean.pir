graph(%x: f32[n,1]) {
  %g = gather(%x, i64[] -1) {axis=1}
  %m = reduce_mean(%x, i64[1] 1) {keep_axes=true}
  yield %g, %m
}
--- expect
graph(%x: f32[n,1]) {
  %g = squeeze(%x, i64[1] 1)
  yield %g, %x
}
