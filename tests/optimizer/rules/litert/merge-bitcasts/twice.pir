graph(%x: f32[4]) {
  %0 = bitcast(%x) {to=u32}
  %y = bitcast(%0) {to=i32}
  yield %y
}
--- expect
graph(%x: f32[4]) {
  %y = bitcast(%x) {to=i32}
  yield %y
}
