graph(%q: f32[1,n,2,4], %kv: f32[1,2,5,4], %table: f32[1,1,n,4]) {
  %heads = transpose(%q) {permutation=[0, 2, 1, 3]}
  %rotated = rotary(%heads, %table, %table)
  %y = attention(%rotated, %kv, %kv) {scale=0.5}
  yield %y
}
--- expect
graph(%q: f32[1,n,2,4], %kv: f32[1,2,5,4], %table: f32[1,1,n,4]) {
  %a = squeeze(%table, i64[1] 1)
  %cos = unsqueeze(%a, i64[1] 2)
  %b = squeeze(%table, i64[1] 1)
  %sin = unsqueeze(%b, i64[1] 2)
  %rotated = rotary(%q, %cos, %sin)
  %heads = transpose(%rotated) {permutation=[0, 2, 1, 3]}
  %y = attention(%heads, %kv, %kv) {scale=0.5}
  yield %y
}
