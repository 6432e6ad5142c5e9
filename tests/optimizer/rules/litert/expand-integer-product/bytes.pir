graph(%a: u8[n,3], %b: i8[3,2]) {
  %left = cast(%a) {to=i32}
  %right = cast(%b) {to=i32}
  %y = matmul(%left, %right)
  yield %y
}
--- expect
graph(%a: u8[n,3], %b: i8[3,2]) {
  %left = cast(%a) {to=i32}
  %right = cast(%b) {to=i32}
  %0 = cast(%left) {to=f32}
  %1 = cast(%right) {to=f32}
  %2 = matmul(%0, %1)
  %y = cast(%2) {to=i32}
  yield %y
}
