graph(%x: i32[2,3]) {
  %y = non_zero(%x)
  yield %y
}
--- expect
graph(%x: i32[2,3]) {
  %0 = cast(%x) {to=bool}
  %y = non_zero(%0)
  yield %y
}
