graph(%x: f32[2,7]) {
  %p = softmax(%x) {axis = -1}
  %y = arg_max(%p) {axis = 1}
  yield %y
}
--- without softmax
