# The count is no function of the input's shape, so it is read where it first appears.
graph(%x: f32[n]) {
  %places = non_zero(%x)
  %next = add(%places, i64[] 1)
  %count = shape(%next) {start=1, end=2}
  yield %count
}
--- expect
graph(%x: f32[n]) {
  %places = non_zero(%x)
  %count = sizes(%places) {program=[1, 0, 1]}
  yield %count
}
