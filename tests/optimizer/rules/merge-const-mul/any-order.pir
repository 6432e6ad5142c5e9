graph(%x: f32[2]) {
  %a = mul(f32[] 2, %x)
  %b = mul(%a, f32[2] [3, 4])
  %c = mul(f32[] 5, %b)
  yield %c
}
--- expect
graph(%x: f32[2]) {
  %y = mul(%x, f32[2] [30, 40])
  yield %y
}
