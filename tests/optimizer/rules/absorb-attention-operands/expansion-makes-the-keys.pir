graph(%q: f32[1,2,3,4], %k: f32[1,2,1,4], %v: f32[1,2,5,4], %mask: f32[1,1,3,1]) {
  %wide = expand(%mask, i64[4] [1, 1, 3, 5])
  %y = attention(%q, %k, %v, %wide) {scale=0.5}
  yield %y
}
--- unchanged
