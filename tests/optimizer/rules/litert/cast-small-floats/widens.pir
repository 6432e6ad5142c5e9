# rules: cast-small-floats, merge-casts
graph(%x: f4e2m1[4]) {
  %y = cast(%x) {to=f32}
  yield %y
}
--- expect
graph(%x: f4e2m1[4]) {
  %0 = bitcast(%x) {to=u8}
  %1 = cast(%0) {to=i32}
  %y = gather(f32[16] [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], %1)
  yield %y
}
