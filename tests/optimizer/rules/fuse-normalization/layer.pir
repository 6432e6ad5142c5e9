graph(%x: f32[n,8]) {
  %mean = reduce_mean(%x, i64[1] -1) {keep_axes=true}
  %d = sub(%x, %mean)
  %squares = pow(%d, f32[] 2)
  %variance = reduce_mean(%squares, i64[1] 1) {keep_axes=true}
  %padded = add(%variance, f32[] 0.125)
  %root = sqrt(%padded)
  %y = div(%d, %root)
  yield %y
}
--- expect
graph(%x: f32[n,8]) {
  %y = layer_norm(%x) {axis=-1, epsilon=0.125}
  yield %y
}
