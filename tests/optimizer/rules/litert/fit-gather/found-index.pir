graph(%x: f32[2,3]) {
  %i = arg_max(%x)
  %y = gather(%x, %i)
  yield %y
}
--- unchanged
