graph(%x: f32[1,6,6,2]) {
  %y = resize(%x, i64[4] [1, 12, 12, 2]) {coordinates=asymmetric, nearest=floor}
  yield %y
}
--- unchanged
