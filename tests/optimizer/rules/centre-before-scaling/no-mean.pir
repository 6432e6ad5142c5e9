graph(%x: f32[4], %m: f32[4], %s: f32[4]) {
  %scaled = mul(%x, %s)
  %shift = mul(%m, %s)
  %offset = sub(f32[] 1, %shift)
  %y = add(%scaled, %offset)
  yield %y
}
--- unchanged
