# rules: mul-one, add-zero, mul-zero
# math: fast
graph(%x: f32[1]) {
  %a = add(%x, f32[1] 1e-8)
  %b = mul(%x, f32[1] 1e-8)
  %c = mul(%x, f32[1] 1.0000001)
  %d = mul(%x, f32[1] nan)
  %e = add(%x, f32[1] nan)
  %f = mul(%x, f32[0] [])
  yield %a, %b, %c, %d, %e, %f
}
--- unchanged
