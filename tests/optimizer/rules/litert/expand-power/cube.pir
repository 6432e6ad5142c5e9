graph(%x: f32[2,3]) {
  %y = pow(%x, i64[] 3)
  yield %y
}
--- expect
graph(%x: f32[2,3]) {
  %0 = mul(%x, %x)
  %y = mul(%0, %x)
  yield %y
}
