graph(%q: f32[1,2,4,3], %k: f32[1,2,5,4], %v: f32[1,2,5,4]) {
  %queries = transpose(%q) {permutation=[0, 1, 3, 2]}
  %values = mul(%v, f32[] 0.5)
  %y = attention(%queries, %k, %values) {scale=0.5}
  yield %y
}
--- unchanged
