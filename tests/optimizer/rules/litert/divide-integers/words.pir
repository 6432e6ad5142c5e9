graph(%x: i32[4]) {
  %y = div(%x, i32[] 2)
  yield %y
}
--- unchanged
