graph(%x: i32[4]) {
  %y = shift_right(%x, i32[] 3)
  yield %y
}
--- unchanged
