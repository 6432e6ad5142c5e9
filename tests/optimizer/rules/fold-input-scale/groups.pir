graph(%x: f32[1,4,3]) {
  %scaled = mul(%x, f32[4,1] [1, 2, 3, 4])
  %last = transpose(%scaled) {permutation=[0,2,1]}
  %y = conv(%last, f32[2,2,2] [1, 1, 2, 2, 1, 1, 3, 3]) {pads=[1,1], groups=2}
  yield %y
}
--- expect
graph(%x: f32[1,4,3]) {
  %last = transpose(%x) {permutation=[0,2,1]}
  %y = conv(%last, f32[2,2,2] [1, 2, 2, 4, 3, 4, 9, 12]) {pads=[1,1], groups=2}
  yield %y
}
