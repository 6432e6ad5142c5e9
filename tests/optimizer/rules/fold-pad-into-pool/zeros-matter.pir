graph(%x: f32[1,5,2]) {
  %padded = pad(%x, i64[6] [0, 1, 0, 0, 0, 0])
  %may_win = max_pool(%padded) {window=[2]}
  %counts_some = average_pool(%padded) {window=[3], pads=[0,1]}
  %positive = activation(%x) {activation=relu}
  %wide = pad(%positive, i64[6] [0, 2, 0, 0, 0, 0])
  %sees_only_zeros = max_pool(%wide) {window=[2]}
  yield %may_win, %counts_some, %sees_only_zeros
}
--- unchanged
