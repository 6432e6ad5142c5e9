# The outer 0 means the 2 of the inner result, and not n.
graph(%x: f32[n,6]) {
  %a = reshape(%x, i64[2] [2, -1])
  %b = reshape(%a, i64[3] [0, -1, 3])
  yield %b
}
--- expect
graph(%x: f32[n,6]) {
  %b = reshape(%x, i64[3] [2, -1, 3])
  yield %b
}
