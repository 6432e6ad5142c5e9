graph(%x: f32[2]) {
  %a = mul(%x, f32[] 2)
  %b = mul(%a, f32[] 3)
  yield %a, %b
}
--- unchanged
