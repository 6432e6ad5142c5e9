graph(%x: f32[1,6,6,2]) {
  %y = resize(%x, i64[4] [1, 9, 9, 2]) {interpolation=linear}
  yield %y
}
--- unchanged
