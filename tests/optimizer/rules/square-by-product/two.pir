graph(%x: f32[4]) {
  %y = pow(%x, i64[] 2)
  yield %y
}
--- expect
graph(%x: f32[4]) {
  %y = mul(%x, %x)
  yield %y
}
