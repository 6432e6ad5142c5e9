graph(%q: f32[1,3,4], %k: f32[1,4,5], %v: f32[1,5,4], %hidden: bool[3,5]) {
  %scores = matmul(%q, %k)
  %masked = select(%hidden, f32[2,1,1] -inf, %scores)
  %p = softmax(%masked) {axis=2}
  %y = matmul(%p, %v)
  yield %y
}
--- unchanged
