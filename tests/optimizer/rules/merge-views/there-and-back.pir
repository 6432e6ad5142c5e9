graph(%x: f32[n,6]) {
  %a = reshape(%x, i64[3] [0, 2, 3])
  %b = unsqueeze(%a, i64[1] 0)
  %c = reshape(%b, i64[2] [-1, 6])
  yield %c
}
--- expect
graph(%x: f32[n,6]) {
  yield %x
}
