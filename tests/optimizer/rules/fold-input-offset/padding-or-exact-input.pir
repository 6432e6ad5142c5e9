# Pads are not shifted, and an input's low bits may be all that the subtraction leaves.
graph(%x: f32[1,3,2]) {
  %h = activation(%x) {activation=hard_swish}
  %shifted = add(%h, f32[] 1)
  %padded = conv(%shifted, f32[1,2,2] ...) {pads=[1,0], groups=1}
  %centred = sub(%x, f32[] 1000000)
  %y = dense(%centred, f32[2,2] ...)
  yield %padded, %y
}
--- unchanged
