# sizes: n=1
graph(%x: f32[n,4]) {
  %y = expand(%x, i64[2] [3, 4])
  yield %y
}
--- unchanged
