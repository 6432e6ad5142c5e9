graph(%x: i32[4]) {
  %y = shift_left(%x, i32[] 3)
  yield %y
}
--- expect
graph(%x: i32[4]) {
  %y = mul(%x, i32[] 8)
  yield %y
}
