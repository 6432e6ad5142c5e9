graph(%x: f32[5]) {
  %n = arg_max(%x)
  %y = iota(%n)
  yield %y
}
--- unchanged
