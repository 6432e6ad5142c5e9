graph(%x: f32[*]) {
  %turned = transpose(%x)
  %y = shape(%turned) {start=0, end=2}
  yield %y
}
--- unchanged
