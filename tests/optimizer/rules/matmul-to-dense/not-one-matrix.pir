# Weights that add an axis, that differ over the batch, or that are integers.
graph(%x: f32[2,3], %i: i32[2,3]) {
  %a = matmul(%x, f32[1,3,2] ...)
  %b = matmul(%x, f32[2,3,2] ...)
  %c = matmul(%i, i32[3,2] 1)
  yield %a, %b, %c
}
--- unchanged
