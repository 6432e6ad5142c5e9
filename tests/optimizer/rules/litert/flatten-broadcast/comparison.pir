graph(%x: f32[2,1,2,1,2], %b: f32[3,1]) {
  %y = less(%x, %b)
  yield %y
}
--- expect
graph(%x: f32[2,1,2,1,2], %b: f32[3,1]) {
  %0 = expand(%x, i64[5] [2, 1, 2, 3, 2])
  %1 = reshape(%0, i64[1] -1)
  %2 = expand(%b, i64[5] [2, 1, 2, 3, 2])
  %3 = reshape(%2, i64[1] -1)
  %4 = less(%1, %3)
  %y = reshape(%4, i64[5] [2, 1, 2, 3, 2])
  yield %y
}
