# sizes: n=30
graph(%i: i64[n,3]) {
  %x = cast(%i) {to=f32}
  %y = tree_leaves(%x, i32[2] [0, -1], i32[2,4] [0, 3, 1, -1, 2, 16, -2, -3], f32[2] [1, 0], f32[4] [2, 7, 0, nan])
  yield %y
}
--- without tree_leaves
