graph(%x: f32[2,2], %long: f32[1,600]) {
  %w = f32[2,2] ...
  %tied = f32[2,600] ...
  %a = dense(%x, %w, _, %x)
  %with_residual = mul(%a, f32[] 2)
  %b = dense(%x, %w)
  %by_zero = div(%b, f32[2] [1, 0])
  %c = dense(%x, %w)
  %inverted = div(f32[] 2, %c)
  %d = dense(%long, %tied)
  %stored_twice = mul(%d, f32[] 2)
  %e = dense(%long, %tied)
  yield %with_residual, %by_zero, %inverted, %stored_twice, %e
}
--- unchanged
