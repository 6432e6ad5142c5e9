graph(%x: f32[1,6,6,2]) {
  %y = average_pool(%x) {window=[3,3], strides=[2,2], pads=[1,1,1,1], ceil=true, count_pads=true}
  yield %y
}
--- expect
graph(%x: f32[1,6,6,2]) {
  %2 = f32[1,4,4,1] ...
  %0 = pad(%x, i64[8] [0, 1, 1, 0, 0, 2, 2, 0], f32[] 0)
  %1 = average_pool(%0) {window=[3,3], strides=[2,2]}
  %y = div(%1, %2)
  yield %y
}
