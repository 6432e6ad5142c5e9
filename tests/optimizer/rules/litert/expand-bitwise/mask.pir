graph(%a: i32[4]) {
  %y = and(%a, i32[] 255)
  yield %y
}
--- expect
graph(%a: i32[4]) {
  %y = mod(%a, i32[] 256)
  yield %y
}
