# rules: if-to-select
graph(%x: f32[], %y: f32[], %c: bool[1,1]) {
  %z = if(%c) {
    yield %x
  } {
    yield %y
  }
  yield %z
}
--- expect
graph(%x: f32[], %y: f32[], %c: bool[1,1]) {
  %flag = reshape(%c, i64[0] [])
  %z = select(%flag, %x, %y)
  yield %z
}
