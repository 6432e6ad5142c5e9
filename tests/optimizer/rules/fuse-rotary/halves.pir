graph(%x: f32[2,n,8], %cos: f32[n,8], %sin: f32[n,8]) {
  %first = slice(%x, i64[1] 0, i64[1] 4, i64[1] -1)
  %second = slice(%x, i64[1] 4, i64[1] 9223372036854775807, i64[1] 2)
  %minus = neg(%second)
  %turned = concat(%minus, %first) {axis=-1}
  %a = mul(%x, %cos)
  %b = mul(%sin, %turned)
  %y = add(%a, %b)
  yield %y
}
--- expect
graph(%x: f32[2,n,8], %cos: f32[n,8], %sin: f32[n,8]) {
  %y = rotary(%x, %cos, %sin)
  yield %y
}
