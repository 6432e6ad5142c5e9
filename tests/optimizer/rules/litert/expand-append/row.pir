graph(%rows: f32[n,3], %row: f32[3]) {
  %y = append(%rows, %row)
  yield %y
}
--- expect
graph(%rows: f32[n,3], %row: f32[3]) {
  %0 = unsqueeze(%row, i64[1] 0)
  %y = concat(%rows, %0)
  yield %y
}
