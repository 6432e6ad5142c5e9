graph(%u: i32[4]) {
  %y = scatter_elements(i32[3] 0, i32[4] [2, 0, 2, 2], %u) {combine=add}
  yield %y
}
--- unchanged
