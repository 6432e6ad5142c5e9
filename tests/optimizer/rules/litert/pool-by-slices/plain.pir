graph(%x: f32[1,6,6,2]) {
  %y = max_pool(%x) {window=[2,2]}
  yield %y
}
--- unchanged
