graph(%x: f32[n,3], %t: f32[2]) {
  %y = tree_leaves(%x, i32[2] [0, -1], i32[2,4] [0, 3, 1, -1, 2, 16, -2, -3], %t)
  yield %y
}
--- unchanged
