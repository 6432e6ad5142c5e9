graph(%x: f32[4]) {
  %size = abs(%x)
  %above = add(%size, f32[] 1e-40)
  %y = log(%above)
  yield %y
}
--- without add
