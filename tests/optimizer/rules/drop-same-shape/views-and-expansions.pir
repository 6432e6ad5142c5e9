graph(%x: f32[n,4]) {
  %a = reshape(%x, i64[2] [0, 4])
  %b = expand(%a, i64[2] [1, 4])
  %c = tile(%b, i64[2] [1, 1])
  yield %c
}
--- expect
graph(%x: f32[n,4]) {
  yield %x
}
