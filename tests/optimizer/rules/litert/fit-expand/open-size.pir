graph(%x: f32[n,1]) {
  %y = expand(%x, i64[1] 3)
  yield %y
}
--- expect
graph(%x: f32[n,1]) {
  %0 = sizes(%x) {program=[1,0,0,0,3]}
  %1 = cast(%0) {to=i32}
  %y = expand(%x, %1)
  yield %y
}
