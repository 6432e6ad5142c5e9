graph(%q: f32[b,2,n,4], %k: f32[b,2,m,4], %v: f32[b,2,m,3], %mask: f32[b,1,n,m]) {
  %small = mul(%q, f32[] 0.5)
  %product = matmul(%small, %k) {transpose_b=true}
  %scores = div(%product, f32[] 2)
  %masked = add(%mask, %scores)
  %p = softmax(%masked) {axis=-1}
  %nan = is_nan(%p)
  %clean = select(%nan, f32[] 0, %p)
  %y = matmul(%clean, %v)
  yield %y
}
--- expect
graph(%q: f32[b,2,n,4], %k: f32[b,2,m,4], %v: f32[b,2,m,3], %mask: f32[b,1,n,m]) {
  %y = attention(%q, %k, %v, %mask) {scale=0.25, zero_nan_weights=true}
  yield %y
}
