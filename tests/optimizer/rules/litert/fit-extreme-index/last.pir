graph(%x: i32[2,6]) {
  %y = arg_max(%x) {axis=1, keep_axes=true, last=true}
  yield %y
}
--- expect
graph(%x: i32[2,6]) {
  %0 = slice(%x, i64[1] -1, i64[1] -9223372036854775808, i64[1] 1, i64[1] -1)
  %1 = arg_max(%0) {axis=1}
  %2 = sub(i64[] 5, %1)
  %y = unsqueeze(%2, i64[1] 1)
  yield %y
}
