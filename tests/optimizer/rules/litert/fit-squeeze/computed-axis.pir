graph(%x: f32[n,m,4], %a: i64[1]) {
  %y = unsqueeze(%x, %a)
  yield %y
}
--- without unsqueeze
