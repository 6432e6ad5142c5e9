graph(%m: f32[1,4]) {
  %wide = expand(%m, i64[2] [3, 4])
  %y = sub(f32[] 1, %wide)
  yield %y
}
--- expect
graph(%m: f32[1,4]) {
  %small = sub(f32[] 1, %m)
  %y = expand(%small, i64[2] [3, 4])
  yield %y
}
