graph(%x: f32[3]) {
  %y = sub(f32[] 0, %x)
  yield %y
}
--- unchanged
