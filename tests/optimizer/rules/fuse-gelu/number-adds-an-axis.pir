graph(%x: f32[4]) {
  %a = div(%x, f32[1,1] 1.4142135)
  %b = erf(%a)
  %c = add(%b, f32[] 1)
  %d = mul(%x, %c)
  %y = mul(%d, f32[] 0.5)
  yield %y
}
--- unchanged
