# rules: mul-zero, fold-constants
graph(%x: i32[64,1]) {
  %y = mul(%x, i32[1,64] 0)
  yield %y
}
--- expect
graph(%x: i32[64,1]) {
  %y = expand(i32[] 0, i64[2] [64, 64])
  yield %y
}
