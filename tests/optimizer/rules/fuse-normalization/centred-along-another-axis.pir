graph(%x: f32[4,4]) {
  %mean = reduce_mean(%x, i64[1] 0) {keep_axes=true}
  %d = sub(%x, %mean)
  %squares = mul(%d, %d)
  %variance = reduce_mean(%squares, i64[1] 1) {keep_axes=true}
  %root = sqrt(%variance)
  %y = div(%d, %root)
  yield %y
}
--- expect
graph(%x: f32[4,4]) {
  %mean = reduce_mean(%x, i64[1] 0) {keep_axes=true}
  %d = sub(%x, %mean)
  %y = rms_norm(%d) {axis=-1}
  yield %y
}
