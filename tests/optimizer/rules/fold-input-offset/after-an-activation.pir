# rules: fold-input-offset, fold-input-scale
graph(%x: f32[1,3,2]) {
  %h = activation(%x) {activation=hard_swish}
  %scaled = mul(f32[1] 2, %h)
  %shifted = add(%scaled, f32[2] [1, 10])
  %y = conv(%shifted, f32[1,2,2] [1, 2, 3, 4]) {groups=1}
  yield %y
}
--- expect
graph(%x: f32[1,3,2]) {
  %h = activation(%x) {activation=hard_swish}
  %y = conv(%h, f32[1,2,2] [2, 4, 6, 8], f32[1] 64) {groups=1}
  yield %y
}
