graph(%x: i32[2] = i32[2] [1, 2]) {
  %a = add(%x, i32[] 10)
  %y = reduce_sum(%a)
  yield %y
}
--- expect
graph(%x: i32[2] = i32[2] [1, 2]) {
  %s = reduce_sum(%x)
  %y = add(%s, i32[] 20)
  yield %y
}
