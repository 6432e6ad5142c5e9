graph(%x: f32[3,4], %i: i64[2,1], %u: f32[2,3]) {
  %wide = expand(%i, i64[2] [2, 3])
  %y = scatter_elements(%x, %wide, %u)
  yield %y
}
--- unchanged
