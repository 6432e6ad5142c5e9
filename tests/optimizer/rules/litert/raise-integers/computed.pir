graph(%x: i32[3] = i32[3] [3, -1, 2], %n: i64[2,1] = i64[2,1] [21, -3]) {
  %y = pow(%x, %n)
  yield %y
}
--- without pow
