# math: exact
graph(%x: f32[2], %i: i32[2]) {
  %a = mul(%x, f32[] 3)
  %b = mul(%a, f32[] 0.1)
  %j = mul(%i, i32[] 3)
  %k = mul(%j, i32[] 5)
  yield %b, %k
}
--- expect
graph(%x: f32[2], %i: i32[2]) {
  %a = mul(%x, f32[] 3)
  %b = mul(%a, f32[] 0.1)
  %k = mul(%i, i32[] 15)
  yield %b, %k
}
