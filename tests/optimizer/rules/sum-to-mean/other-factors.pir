graph(%x: f32[n,3], %i: i32[3]) {
  %a = reduce_sum(%x, i64[1] 1)
  %b = mul(%a, f32[] 0.3333)
  %c = reduce_sum(%x)
  %d = div(%c, f32[] 3)
  %j = reduce_sum(%i)
  %k = div(%j, i32[] 3)
  yield %b, %d, %k
}
--- unchanged
