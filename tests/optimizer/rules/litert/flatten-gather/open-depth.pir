graph(%x: f32[3,3,3,3], %i: i64[2,n]) {
  %y = gather_nd(%x, %i)
  yield %y
}
--- unchanged
