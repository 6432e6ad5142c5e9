graph(%x: f32[2,3]) {
  %turned = transpose(%x)
  %mixed = reshape(%turned, i64[2] [2, 3])
  %y = transpose(%mixed)
  yield %y
}
--- unchanged
