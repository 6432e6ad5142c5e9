# rules: all
graph(%x: f32[n,4]) {
  %mean = reduce_mean(%x, i64[1] -1) {keep_axes=true}
  %d = sub(%x, %mean)
  %squares = mul(%d, %d)
  %variance = reduce_mean(%squares, i64[1] -1) {keep_axes=true}
  %padded = add(%variance, f32[] 0.125)
  %root = sqrt(%padded)
  %inverse = reciprocal(%root)
  %s = mul(%inverse, f32[4] [1, 2, 3, 4])
  %scaled = mul(%x, %s)
  %shift = mul(%mean, %s)
  %offset = sub(f32[4] [5, 6, 7, 8], %shift)
  %y = add(%scaled, %offset)
  yield %y
}
--- expect
graph(%x: f32[n,4]) {
  %y = layer_norm(%x, f32[4] [1, 2, 3, 4], f32[4] [5, 6, 7, 8]) {axis=-1, epsilon=0.125}
  yield %y
}
