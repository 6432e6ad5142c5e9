graph(%x: f32[2]) {
  %y = bitcast(%x) {to=i32}
  yield %y
}
--- unchanged
