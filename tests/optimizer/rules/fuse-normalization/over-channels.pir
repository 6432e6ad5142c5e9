graph(%x: f32[n,4,3,2]) {
  %squares = mul(%x, %x)
  %mean = reduce_mean(%squares, i64[1] 1) {keep_axes=true}
  %padded = add(%mean, f32[] 0.125)
  %inverse = pow(%padded, f32[] -0.5)
  %y = mul(%x, %inverse)
  yield %y
}
--- expect
graph(%x: f32[n,4,3,2]) {
  %last = transpose(%x) {permutation=[0, 2, 3, 1]}
  %norm = rms_norm(%last) {axis=-1, epsilon=0.125}
  %y = transpose(%norm) {permutation=[0, 3, 1, 2]}
  yield %y
}
