graph(%x: f32[2,2,3]) {
  %mean = reduce_mean(%x, i64[1] 1) {keep_axes=true}
  %y = reshape(%mean, i64[1] 6)
  yield %y
}
--- unchanged
