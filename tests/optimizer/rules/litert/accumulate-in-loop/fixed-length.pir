graph(%x: f32[n,3]) {
  %y = accumulate(%x, i64[] -1) {combine=mul}
  yield %y
}
--- unchanged
