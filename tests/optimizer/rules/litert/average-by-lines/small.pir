graph(%x: f32[1,8,8,2]) {
  %y = average_pool(%x) {window=[7,7]}
  yield %y
}
--- unchanged
