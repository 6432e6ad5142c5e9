graph(%q: f32[1,2,3,4], %k: f32[1,2,4,3], %v: f32[1,2,3,4], %mask: f32[5,1,1,3]) {
  %scores = matmul(%q, %k)
  %masked = add(%scores, %mask)
  %p = softmax(%masked) {axis=-1}
  %y = matmul(%p, %v)
  yield %y
}
--- without softmax
