graph(%x: i64[4]) {
  %y = div(%x, i64[] 2)
  yield %y
}
--- expect
graph(%x: i64[4]) {
  %0 = cast(%x) {to=i32}
  %1 = cast(%0) {to=i64}
  %2 = equal(%1, %x)
  %3 = not(%2)
  %4 = reshape(%3, i64[1] -1)
  %5 = reduce_max(%4, i64[1] 0)
  %6 = cast(%5) {to=i32}
  %7 = gather(i32[1] 0, %6)
  %8 = add(%0, %7)
  %9 = div(%8, i32[] 2)
  %y = cast(%9) {to=i64}
  yield %y
}
