# rules: if-const-cond, fold-constants
graph(%x: f32[2,1]) {
  %y = if(bool[] true) {
    %flat = squeeze(%x)
    yield %flat
  } {
    yield %x
  }
  %shape = shape(%y) {end=16}
  yield %shape
}
--- expect
graph(%x: f32[2,1]) {
  yield i64[1] 2
}
