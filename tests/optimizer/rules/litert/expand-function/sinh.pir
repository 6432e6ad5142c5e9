graph(%x: f32[64]) {
  %y = sinh(%x)
  yield %y
}
--- without sinh
