graph(%q: f32[1,2,3,4], %k: f32[1,2,5,4], %v: f32[1,2,5,4]) {
  %product = matmul(%q, %k) {transpose_b=true}
  %a = div(%product, f32[] 8)
  %b = activation(%a) {activation=tanh}
  %scores = mul(%b, f32[] 2)
  %p = softmax(%scores) {axis=-1}
  %y = matmul(%p, %v)
  yield %y
}
--- expect
graph(%q: f32[1,2,3,4], %k: f32[1,2,5,4], %v: f32[1,2,5,4]) {
  %y = attention(%q, %k, %v) {scale=0.25, softcap=2}
  yield %y
}
