# lower: Gemm
graph(%x: f32[1,3]) {
  %y = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6], f32[2] [1, 2])
  yield %y
}
--- expect
graph(%x: f32[1,3]) {
  %p = matmul(%x, f32[3,2] [1, 4, 2, 5, 3, 6])
  %y = add(%p, f32[2] [1, 2])
  yield %y
}
