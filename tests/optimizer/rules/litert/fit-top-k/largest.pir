graph(%x: f32[2,3]) {
  %y, %i = top_k(%x, i64[1] 2) {axis=1}
  yield %y, %i
}
--- unchanged
