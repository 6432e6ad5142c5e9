graph(%x: f32[2] = f32[2] [inf, -2]) {
  %y = mul(%x, f32[] 0)
  yield %y
}
--- unchanged
