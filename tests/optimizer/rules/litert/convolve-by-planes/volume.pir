graph(%x: f32[2,5,3,3,2]) {
  %y = conv(%x, f32[3,2,2,2,2] ..., f32[3] ...) {strides=[2,1,1], groups=1, activation=relu}
  yield %y
}
--- expect
graph(%x: f32[2,5,3,3,2]) {
  %3 = f32[3,2,2,2] ...
  %6 = f32[3,2,2,2] ...
  %0 = slice(%x, i64[1] 0, i64[1] -1, i64[1] 1, i64[1] 2)
  %1 = slice(%x, i64[1] 1, i64[1] 9223372036854775807, i64[1] 1, i64[1] 2)
  %2 = reshape(%0, i64[4] [4, 3, 3, 2])
  %4 = conv(%2, %3, f32[3] [0.36367798, 0.6374817, -0.5629883]) {strides=[1,1], dilations=[1,1], groups=1}
  %5 = reshape(%1, i64[4] [4, 3, 3, 2])
  %7 = conv(%5, %6) {strides=[1,1], dilations=[1,1], groups=1}
  %8 = add(%4, %7)
  %9 = reshape(%8, i64[5] [2, 2, 2, 2, 3])
  %y = activation(%9) {activation=relu}
  yield %y
}
