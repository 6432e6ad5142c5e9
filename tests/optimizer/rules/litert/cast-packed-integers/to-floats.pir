graph(%x: i4[3]) {
  %y = cast(%x) {to=f32}
  yield %y
}
--- unchanged
