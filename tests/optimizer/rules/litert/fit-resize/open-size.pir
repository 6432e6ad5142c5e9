graph(%x: f32[1,h,3,2]) {
  %s = sizes(%x) {program=[0,1,1,0,1,0,2,3,0,6,0,2]}
  %y = resize(%x, %s) {interpolation=linear}
  yield %y
}
--- expect
graph(%x: f32[1,h,3,2]) {
  %s = sizes(%x) {program=[0,1,1,0,1,0,2,3,0,6,0,2]}
  %0 = cast(%s) {to=i32}
  %1 = slice(%0, i64[1] 1, i64[1] 3, i64[1] 0)
  %2 = concat(i32[1] 1, %1, i32[1] 2)
  %y = resize(%x, %2) {interpolation=linear}
  yield %y
}
