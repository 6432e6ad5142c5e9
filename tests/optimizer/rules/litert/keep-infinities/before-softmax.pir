graph(%x: f32[2,3], %c: bool[3]) {
  %mask = select(%c, f32[] 0, f32[] -inf)
  %s = add(%x, %mask)
  %y = softmax(%s) {axis=1}
  yield %y
}
--- unchanged
