graph(%x: f32[2,3]) {
  %y = softmax(%x) {axis=1}
  yield %y
}
--- unchanged
