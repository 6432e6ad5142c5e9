graph(%x: f32[n,2,2,3]) {
  %mean = reduce_mean(%x, i64[2] [1, 2]) {keep_axes=true}
  %y = reshape(%mean, i64[2] [0, 3])
  yield %y
}
--- expect
graph(%x: f32[n,2,2,3]) {
  %y = reduce_mean(%x, i64[2] [1, 2])
  yield %y
}
