graph(%q: f32[1,2,3,4], %k: f32[1,2,4,3], %v: f32[1,2,3,4]) {
  %scores = matmul(%q, %k)
  %p = softmax(%scores) {axis=-1}
  %y = matmul(%p, %v)
  yield %y, %p
}
--- unchanged
