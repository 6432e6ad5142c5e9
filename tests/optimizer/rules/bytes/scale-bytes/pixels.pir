graph(%q: u8[1,2,8,3]) {
  %a = cast(%q) {to=f32}
  %b = sub(%a, f32[3] [123.675, 116.28, 103.53])
  %c = mul(%b, f32[3] [0.0171, 0.0175, 0.0174])
  %y = quantize(%c, f32[] 0.0173, i8[] -3) {to=i8}
  yield %y
}
--- without cast
