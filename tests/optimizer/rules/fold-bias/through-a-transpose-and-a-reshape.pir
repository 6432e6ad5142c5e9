graph(%x: f32[n,3,3,2]) {
  %y = conv(%x, f32[2,1,1,2] [1, 2, 3, 4], f32[2] [10, 20]) {groups=1}
  %first = transpose(%y) {permutation=[0,3,1,2]}
  %flat = reshape(%first, i64[3] [0, 2, 9])
  %more = add(f32[2,1] [1, 2], %flat)
  %less = sub(%more, f32[] 5)
  yield %less
}
--- expect
graph(%x: f32[n,3,3,2]) {
  %y = conv(%x, f32[2,1,1,2] [1, 2, 3, 4], f32[2] [6, 17]) {groups=1}
  %first = transpose(%y) {permutation=[0,3,1,2]}
  %flat = reshape(%first, i64[3] [0, 2, 9])
  yield %flat
}
