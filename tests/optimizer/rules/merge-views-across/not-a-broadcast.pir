graph(%x: f32[n,4]) {
  %u = unsqueeze(%x, i64[1] 2)
  %e = add(%u, f32[4,1] [1, 2, 3, 4])
  %y = squeeze(%e, i64[1] 2)
  yield %y
}
--- unchanged
