# rules: all
graph(%x: i32[2]) {
  %a = mul(%x, i32[] 1)
  %b = identity(%a)
  %c = add(%b, i32[] 0)
  %y = pow(%c, i32[] 1)
  yield %y
}
--- expect
graph(%x: i32[2]) {
  yield %x
}
