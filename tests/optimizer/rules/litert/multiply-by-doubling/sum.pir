graph(%x: f32[2,3]) {
  %y = accumulate(%x, i64[] 1) {combine=add}
  yield %y
}
--- unchanged
