graph(%x: f32[2], %i: i32[2]) {
  %a = add(%x, f32[] 10)
  %b = reduce_sum(%a)
  %j = add(%i, i32[] 1)
  %k = reduce_mean(%j)
  %m = add(%i, i32[2] [1, 2])
  %n = reduce_sum(%m)
  yield %b, %k, %n
}
--- unchanged
