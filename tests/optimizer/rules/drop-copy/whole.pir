graph(%x: f32[n,3]) {
  %a = slice(%x, i64[2] 0, i64[2] [9223372036854775807, 3])
  %b = expand(%a, i64[2] [1, 3])
  %c = tile(%b, i64[2] 1)
  yield %c
}
--- expect
graph(%x: f32[n,3]) {
  yield %x
}
