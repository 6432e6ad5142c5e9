graph(%u: f32[3]) {
  %y = scatter_elements(f32[4] 0, i32[3] [1, 1, 3], %u) {combine=add}
  yield %y
}
--- unchanged
