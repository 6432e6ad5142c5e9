graph(%x: f32[5,3], %z: f32[5,3]) {
  %a = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6])
  %b = softmax(%a) {axis = 0}
  %c = gather(%b, i64[] 1)
  %d = dense(%z, f32[2,3] [1, 2, 3, 4, 5, 6])
  %e = gather(%d, i64[] 1)
  yield %c, %d, %e
}
--- unchanged
