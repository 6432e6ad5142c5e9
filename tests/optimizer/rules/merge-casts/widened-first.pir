# math: exact
graph(%half: f16[3], %mask: bool[3], %byte: u8[3]) {
  %wide = cast(%half) {to=f32}
  %back = cast(%wide) {to=f16}
  %whole = cast(%mask) {to=i64}
  %real = cast(%whole) {to=f32}
  %same = cast(%byte) {to=u8}
  yield %back, %real, %same
}
--- expect
graph(%half: f16[3], %mask: bool[3], %byte: u8[3]) {
  %real = cast(%mask) {to=f32}
  yield %half, %real, %byte
}
