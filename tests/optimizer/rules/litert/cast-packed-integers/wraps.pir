graph(%x: i32[3] = i32[3] [7, 8, -9]) {
  %y = cast(%x) {to=i4}
  yield %y
}
--- expect
graph(%x: i32[3] = i32[3] [7, 8, -9]) {
  %0 = add(%x, i32[] 8)
  %1 = mod(%0, i32[] 16)
  %2 = add(%1, i32[] -8)
  %3 = cast(%2) {to=f32}
  %y = cast(%3) {to=i4}
  yield %y
}
