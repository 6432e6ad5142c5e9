graph(%x: f32[3]) {
  %y = div(f32[] 1, %x)
  yield %y
}
--- unchanged
