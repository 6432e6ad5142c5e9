graph(%q: f32[1,2,3,4], %k: f32[1,2,5,4], %v: f32[1,2,5,4], %mask: f32[1,1,1,5]) {
  %wide = expand(%mask, i64[4] [2, 1, 3, 5])
  %y = attention(%q, %k, %v, %wide) {scale=0.5}
  yield %y
}
--- unchanged
