graph(%x: f32[2,3]) {
  %y = arg_max(%x)
  yield %y
}
--- unchanged
