# rules: fold-scale, fold-bias
graph(%x: f32[1,3,2]) {
  %y = conv_transpose(%x, f32[2,2,1] [1, 2, 3, 4], f32[2] [1, 2]) {strides=[2], groups=2}
  %first = transpose(%y) {permutation=[0,2,1]}
  %scaled = mul(%first, f32[2,1] [2, 0])
  %shifted = add(%scaled, f32[2,1] [1, 3])
  %halved = div(%shifted, f32[] 2)
  yield %halved
}
--- expect
graph(%x: f32[1,3,2]) {
  %y = conv_transpose(%x, f32[2,2,1] [1, 2, 0, 0], f32[2] [1.5, 1.5]) {strides=[2], groups=2}
  %first = transpose(%y) {permutation=[0,2,1]}
  yield %first
}
