graph(%x: f16[1] = f16[1] 0.001, %y: f32[1] = f32[1] 1e30) {
  %a = mul(%x, f16[] 300)
  %b = mul(%a, f16[] 300)
  %c = mul(%y, f32[] 1e-20)
  %d = mul(%c, f32[] 1e-20)
  yield %b, %d
}
--- unchanged
