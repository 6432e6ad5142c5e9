# math: exact
graph(%x: f32[3]) {
  %y = mul(%x, f32[1,1] 1)
  %z = div(%x, f32[3] 1)
  yield %y, %z
}
--- expect
graph(%x: f32[3]) {
  %y = expand(%x, i64[2] [1, 1])
  yield %y, %x
}
