graph(%x: f32[2,b,4,4]) {
  %y = determinant(%x)
  yield %y
}
--- without determinant
