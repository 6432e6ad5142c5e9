graph(%x: u8[2,3]) {
  %a = cast(%x) {to=f32}
  %b = sub(%a, f32[3] [1, 2, 3])
  %y = quantize(%b, f32[] 0.5) {to=i8}
  yield %y
}
--- without cast
