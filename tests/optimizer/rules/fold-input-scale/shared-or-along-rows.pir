graph(%x: f32[2,2]) {
  %shared = mul(%x, f32[2] [1, 2])
  %a = dense(%shared, f32[2,2] ...)
  %rows = mul(%x, f32[2,1] [1, 2])
  %b = dense(%rows, f32[2,2] ...)
  yield %shared, %a, %b
}
--- unchanged
