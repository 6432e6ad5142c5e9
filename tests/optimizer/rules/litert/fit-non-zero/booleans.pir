graph(%x: bool[2,3]) {
  %y = non_zero(%x)
  yield %y
}
--- unchanged
