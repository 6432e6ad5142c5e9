graph(%x: f32[n]) {
  %a = neg(%x)
  %b = exp(%a)
  %c = add(%b, f32[] 1)
  %y = div(f32[] 1, %c)
  %z = div(%x, %c)
  yield %y, %z
}
--- expect
graph(%x: f32[n]) {
  %y = activation(%x) {activation=sigmoid}
  %s = activation(%x) {activation=sigmoid}
  %z = mul(%s, %x)
  yield %y, %z
}
