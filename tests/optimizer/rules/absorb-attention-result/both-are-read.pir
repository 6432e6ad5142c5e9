graph(%x: f32[1,2,3,4]) {
  %heads = attention(%x, %x, %x) {scale=0.5}
  %y = transpose(%heads) {permutation=[0, 2, 1, 3]}
  yield %y, %heads
}
--- unchanged
