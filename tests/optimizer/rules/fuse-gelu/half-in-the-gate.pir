graph(%x: f32[n,4]) {
  %a = mul(f32[1] 0.70710678, %x)
  %b = erf(%a)
  %c = mul(%b, f32[] 0.5)
  %d = add(f32[] 0.5, %c)
  %y = mul(%d, %x)
  yield %y
}
--- expect
graph(%x: f32[n,4]) {
  %y = activation(%x) {activation=gelu}
  yield %y
}
