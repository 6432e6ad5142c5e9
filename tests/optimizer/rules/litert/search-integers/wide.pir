graph(%x: i64[2,5]) {
  %y = arg_min(%x) {axis=1}
  yield %y
}
--- expect
graph(%x: i64[2,5]) {
  %0 = reduce_min(%x, i64[1] 1) {keep_axes=true}
  %1 = equal(%x, %0)
  %2 = cast(%1) {to=i32}
  %y = arg_max(%2) {axis=1}
  yield %y
}
