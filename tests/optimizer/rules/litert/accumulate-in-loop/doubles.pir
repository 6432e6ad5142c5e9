graph(%x: f64[2,5]) {
  %y = accumulate(%x, i64[] 1) {combine=add}
  yield %y
}
--- without accumulate
