graph(%x: u32[4]) {
  %y = cast(%x) {to=i32}
  yield %y
}
--- unchanged
