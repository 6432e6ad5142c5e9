graph() {
  %values, %indices = top_k(f32[3] [1, 3, 2], i64[1] 2)
  yield %values, %indices
}
--- expect
graph() {
  yield f32[2] [3, 2], i64[2] [1, 2]
}
