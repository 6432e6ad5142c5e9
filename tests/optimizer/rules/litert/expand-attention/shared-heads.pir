graph(%q: f32[1,n,4,8], %k: f32[1,2,5,8], %v: f32[1,2,5,6], %m: bool[n,5]) {
  %y = attention(%q, %k, %v, %m) {scale=0.5, softcap=2, causal=true, zero_masked_rows=true, q_by_token=true}
  yield %y
}
--- without attention
