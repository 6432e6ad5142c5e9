graph(%q: f32[1,n,2,4], %kv: f32[1,2,5,4], %table: f32[1,2,n,4]) {
  %heads = transpose(%q) {permutation=[0, 2, 1, 3]}
  %rotated = rotary(%heads, %table, %table)
  %y = attention(%rotated, %kv, %kv) {scale=0.5}
  yield %y
}
--- unchanged
