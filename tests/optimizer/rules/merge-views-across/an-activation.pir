graph(%x: f32[n,4]) {
  %u = unsqueeze(%x, i64[1] 2)
  %e = exp(%u)
  %y = squeeze(%e, i64[1] 2)
  yield %y
}
--- expect
graph(%x: f32[n,4]) {
  %y = exp(%x)
  yield %y
}
