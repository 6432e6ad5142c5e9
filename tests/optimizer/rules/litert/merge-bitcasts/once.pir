graph(%x: f32[4]) {
  %y = bitcast(%x) {to=i32}
  yield %y
}
--- unchanged
