graph(%q: f32[2,3,4], %k: f32[2,4,5], %v: f32[2,5,4], %hidden: bool[3,5]) {
  %scores = matmul(%q, %k)
  %masked = select(%hidden, f32[] -inf, %scores)
  %p = softmax(%masked) {axis=2}
  %y = matmul(%p, %v)
  yield %y
}
--- expect
graph(%q: f32[2,3,4], %k: f32[2,4,5], %v: f32[2,5,4], %hidden: bool[3,5]) {
  %keys = transpose(%k) {permutation=[0, 2, 1]}
  %q4 = unsqueeze(%q, i64[1] 0)
  %k4 = unsqueeze(%keys, i64[1] 0)
  %v4 = unsqueeze(%v, i64[1] 0)
  %seen = not(%hidden)
  %y4 = attention(%q4, %k4, %v4, %seen) {scale=1}
  %y = squeeze(%y4, i64[1] 0)
  yield %y
}
