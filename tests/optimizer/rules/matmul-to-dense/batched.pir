graph(%x: f32[n,2,3]) {
  %y = matmul(%x, f32[1,3,2] [1, 2, 3, 4, 5, 6])
  %z = matmul(%x, f32[2,3] [1, 2, 3, 4, 5, 6]) {transpose_b=true}
  yield %y, %z
}
--- expect
graph(%x: f32[n,2,3]) {
  %y = dense(%x, f32[2,3] [1, 3, 5, 2, 4, 6])
  %z = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6])
  yield %y, %z
}
