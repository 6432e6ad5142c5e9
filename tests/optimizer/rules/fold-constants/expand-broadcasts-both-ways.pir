graph() {
  %y = expand(f32[3,1] [1, 2, 3], i64[2] [1, 2])
  yield %y
}
--- expect
graph() {
  yield f32[3,2] [1, 1, 2, 2, 3, 3]
}
