graph(%a: f32[2], %b: f32[3], %c: f32[n]) {
  %both = concat(%a, %b) {axis=0}
  %y = slice(%both, i64[1] 1, i64[1] 3)
  %open = concat(%c, %b) {axis=0}
  %z = slice(%open, i64[1] 0, i64[1] 3)
  yield %y, %z
}
--- unchanged
