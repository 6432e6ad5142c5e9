graph(%x: u8[4]) {
  %y = sub(%x, u8[] 1)
  yield %y
}
--- expect
graph(%x: u8[4]) {
  %0 = cast(%x) {to=i32}
  %1 = sub(%0, i32[] 1)
  %y = cast(%1) {to=u8}
  yield %y
}
