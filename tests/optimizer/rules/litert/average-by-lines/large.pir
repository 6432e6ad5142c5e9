graph(%x: f32[1,70,75,2]) {
  %y = average_pool(%x) {window=[66,70], strides=[2,5]}
  yield %y
}
--- expect
graph(%x: f32[1,70,75,2]) {
  %lines = average_pool(%x) {window=[1,70], strides=[1,5]}
  %y = average_pool(%lines) {window=[66,1], strides=[2,1]}
  yield %y
}
