graph(%x: f32[2,3], %i: i64[4]) {
  %back = sub(%i, i64[] 2)
  %y = gather(%x, %back) {axis=1}
  yield %y
}
--- expect
graph(%x: f32[2,3], %i: i64[4]) {
  %back = sub(%i, i64[] 2)
  %0 = less(%back, i64[] 0)
  %1 = add(%back, i64[] 3)
  %2 = select(%0, %1, %back)
  %y = gather(%x, %2) {axis=1}
  yield %y
}
