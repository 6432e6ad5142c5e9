graph(%x: u8[2,3]) {
  %y = cast(%x) {to=f32}
  yield %y
}
--- unchanged
