graph(%u: i64[4]) {
  %y = scatter_elements(i64[3] 0, i32[4] [2, 0, 2, 2], %u) {combine=add}
  yield %y
}
--- without scatter_elements
