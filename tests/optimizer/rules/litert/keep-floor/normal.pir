graph(%x: f32[4]) {
  %size = abs(%x)
  %above = add(%size, f32[] 1e-30)
  %y = log(%above)
  yield %y
}
--- unchanged
