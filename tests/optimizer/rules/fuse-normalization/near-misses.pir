graph(%x: f32[4,4]) {
  %squares = mul(%x, %x)
  %mean = reduce_mean(%squares, i64[1] 1) {keep_axes=true}
  %root = sqrt(%mean)
  %outside = add(%root, f32[] 0.125)
  %a = div(%x, %outside)
  %flat = reduce_mean(%squares, i64[1] 1)
  %flat_root = sqrt(%flat)
  %b = div(%x, %flat_root)
  %sum = reduce_sum(%squares, i64[1] 1) {keep_axes=true}
  %unbiased = div(%sum, f32[] 3)
  %unbiased_root = sqrt(%unbiased)
  %c = div(%x, %unbiased_root)
  yield %a, %b, %c
}
--- unchanged
