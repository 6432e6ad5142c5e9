graph(%x: f32[n,3]) {
  %y = pad(%x, i64[4] 0) {mode=reflect}
  yield %y
}
--- expect
graph(%x: f32[n,3]) {
  yield %x
}
