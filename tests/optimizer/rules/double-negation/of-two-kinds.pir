graph(%x: i32[2]) {
  %n = neg(%x)
  %y = not(%n)
  yield %y
}
--- unchanged
