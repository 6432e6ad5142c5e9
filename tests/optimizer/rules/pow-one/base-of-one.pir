graph(%x: f32[2]) {
  %y = pow(f32[] 1, %x)
  yield %y
}
--- unchanged
