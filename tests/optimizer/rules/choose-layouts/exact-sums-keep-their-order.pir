# math: exact
graph(%x: f32[4,6]) {
  %turned = transpose(%x)
  %sum = reduce_sum(%turned)
  yield %sum
}
--- unchanged
