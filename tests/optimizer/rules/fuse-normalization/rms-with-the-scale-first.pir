graph(%x: f32[n,8], %scale: f32[8]) {
  %squares = mul(%x, %x)
  %sum = reduce_sum(%squares, i64[1] -1) {keep_axes=true}
  %mean = div(%sum, f32[] 8)
  %padded = add(f32[] 0.125, %mean)
  %root = sqrt(%padded)
  %inverse = reciprocal(%root)
  %factor = mul(%inverse, %scale)
  %y = mul(%x, %factor)
  yield %y
}
--- expect
graph(%x: f32[n,8], %scale: f32[8]) {
  %norm = rms_norm(%x) {axis=-1, epsilon=0.125}
  %y = mul(%norm, %scale)
  yield %y
}
