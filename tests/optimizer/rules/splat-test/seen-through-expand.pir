# rules: mul-one
graph(%x: f16[n]) {
  %shape = shape(%x) {end=1}
  %ones = expand(f16[] 1, %shape)
  %y = mul(%x, %ones)
  yield %y
}
--- expect
graph(%x: f16[n]) {
  yield %x
}
