graph(%x: f32[3], %n: i64[3]) {
  %y = pow(%x, %n)
  yield %y
}
--- unchanged
