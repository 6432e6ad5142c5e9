graph(%q: f32[1,1,3,4], %kv: f32[1,2,1,n,4]) {
  %copies = expand(%kv, i64[5] [1, 1, 3, 1, 1])
  %all = reshape(%copies, i64[4] [1, 6, -1, 4])
  %y = attention(%q, %all, %all) {scale=0.5}
  yield %y
}
--- unchanged
