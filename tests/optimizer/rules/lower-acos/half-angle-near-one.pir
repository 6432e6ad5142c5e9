# lower: Acos
graph(%x: f32[4] = f32[4] [0.99999994, 1, -1, 2]) {
  %y = acos(%x)
  yield %y
}
--- without acos
