graph(%x: i32[2,5]) {
  %y = arg_min(%x) {axis=1}
  yield %y
}
--- unchanged
