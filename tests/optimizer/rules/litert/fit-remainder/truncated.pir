graph(%x: i64[3] = i64[3] [-7, 7, -9223372036854775808]) {
  %y = rem(%x, i64[3] [2, -2, 3])
  yield %y
}
--- without rem
