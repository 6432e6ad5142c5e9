graph(%x: f32[1,3,4]) {
  %scaled = mul(%x, f32[4] [2, 2, 3, 3])
  %y = conv(%scaled, f32[4,1,2] [1, 2, 3, 4, 5, 6, 7, 8]) {groups=2}
  yield %y
}
--- expect
graph(%x: f32[1,3,4]) {
  %y = conv(%x, f32[4,1,2] [2, 4, 6, 8, 15, 18, 21, 24]) {groups=2}
  yield %y
}
