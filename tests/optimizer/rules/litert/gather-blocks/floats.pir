graph(%i: i64[2]) {
  %y = gather(f32[40,32] ..., %i)
  yield %y
}
--- unchanged
