graph(%x: f32[4,6], %y: f32[6,4]) {
  %turned = transpose(%x)
  %sum = add(%turned, %y)
  %shares = softmax(%turned) {axis=1}
  %back = transpose(%shares)
  yield %sum, %back
}
--- unchanged
