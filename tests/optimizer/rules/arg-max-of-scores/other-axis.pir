graph(%x: f32[2,7]) {
  %p = softmax(%x) {axis = 0}
  %y = arg_max(%p) {axis = 1}
  yield %y
}
--- unchanged
