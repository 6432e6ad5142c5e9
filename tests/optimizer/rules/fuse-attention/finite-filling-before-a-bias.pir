graph(%q: f32[1,2,3,4], %k: f32[1,2,5,4], %v: f32[1,2,5,4], %hidden: bool[3,5], %bias: f32[5]) {
  %scores = matmul(%q, %k) {transpose_b=true}
  %filled = select(%hidden, f32[] -100, %scores)
  %masked = add(%filled, %bias)
  %p = softmax(%masked) {axis=3}
  %y = matmul(%p, %v)
  yield %y
}
--- expect
graph(%q: f32[1,2,3,4], %k: f32[1,2,5,4], %v: f32[1,2,5,4], %hidden: bool[3,5], %bias: f32[5]) {
  %y = attention(%q, %k, %v, %bias, %hidden) {scale=1, fill=-100, keep_inverted=true, fills_first=true}
  yield %y
}
