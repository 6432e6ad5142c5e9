graph(%x: u8[2,3]) {
  %y = transpose(%x)
  yield %y
}
--- unchanged
