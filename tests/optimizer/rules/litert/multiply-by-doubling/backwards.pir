graph(%x: f32[2,5]) {
  %y = accumulate(%x, i64[] 1) {combine=mul, exclusive=true, reverse=true}
  yield %y
}
--- without accumulate
