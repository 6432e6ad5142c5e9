graph(%x: i64[] = i64[] -6000000000001, %n: i64[4] = i64[4] [0, 33, 63, -1]) {
  %y = shift_right(%x, %n)
  yield %y
}
--- without shift_right
