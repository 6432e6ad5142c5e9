# lower: Atanh
graph(%x: f32[2]) {
  %y = tan(%x)
  yield %y
}
--- unchanged
