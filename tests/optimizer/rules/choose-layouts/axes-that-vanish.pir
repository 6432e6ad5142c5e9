graph(%x: f32[2,4,5,3]) {
  %first = transpose(%x) {permutation=[0,3,1,2]}
  %pooled = reduce_max(%first, i64[2] [-1, -2])
  %classes = arg_max(%first) {axis=1}
  %red = gather(%first, i64[] 0) {axis=1}
  yield %pooled, %classes, %red
}
--- expect
graph(%x: f32[2,4,5,3]) {
  %pooled = reduce_max(%x, i64[2] [2, 1])
  %classes = arg_max(%x) {axis=3}
  %red = gather(%x, i64[] 0) {axis=3}
  yield %pooled, %classes, %red
}
