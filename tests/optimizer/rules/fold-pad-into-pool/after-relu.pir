graph(%x: f32[1,5,2]) {
  %positive = activation(%x) {activation=relu}
  %padded = pad(%positive, i64[6] [0, 1, 0, 0, 1, 0])
  %largest = max_pool(%padded) {window=[3], strides=[2]}
  %mean = average_pool(%padded) {window=[3]}
  yield %largest, %mean
}
--- expect
graph(%x: f32[1,5,2]) {
  %positive = activation(%x) {activation=relu}
  %largest = max_pool(%positive) {window=[3], strides=[2], pads=[1,1]}
  %mean = average_pool(%positive) {window=[3], pads=[1,1], count_pads=true}
  yield %largest, %mean
}
