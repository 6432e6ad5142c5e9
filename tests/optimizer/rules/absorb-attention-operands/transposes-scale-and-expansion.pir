graph(%q: f32[1,3,2,4], %k: f32[1,2,5,4], %v: f32[1,5,2,4], %mask: f32[1,1,1,5]) {
  %half = mul(%q, f32[] 0.5)
  %queries = transpose(%half) {permutation=[0, 2, 1, 3]}
  %values = transpose(%v) {permutation=[0, 2, 1, 3]}
  %wide = expand(%mask, i64[4] [1, 1, 3, 5])
  %y = attention(%queries, %k, %values, %wide) {scale=0.5}
  yield %y
}
--- expect
graph(%q: f32[1,3,2,4], %k: f32[1,2,5,4], %v: f32[1,5,2,4], %mask: f32[1,1,1,5]) {
  %y = attention(%q, %k, %v, %mask) {scale=0.25, q_by_token=true, v_by_token=true}
  yield %y
}
