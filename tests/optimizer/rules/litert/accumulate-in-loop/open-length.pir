# sizes: n=7
graph(%x: f32[2,n]) {
  %y = accumulate(%x, i64[] -1) {combine=mul, exclusive=true}
  yield %y
}
--- without accumulate
