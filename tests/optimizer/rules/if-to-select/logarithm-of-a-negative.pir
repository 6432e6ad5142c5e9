# math: exact
graph(%x: f32[] = f32[] -1) {
  %c = less(f32[] 0, %x)
  %y = if(%c) {
    %l = log(%x)
    yield %l
  } {
    yield %x
  }
  yield %y
}
--- expect
graph(%x: f32[] = f32[] -1) {
  %c = less(f32[] 0, %x)
  %l = log(%x)
  %y = select(%c, %l, %x)
  yield %y
}
