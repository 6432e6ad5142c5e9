graph(%m: i32[1] = i32[1] 0) {
  %none = expand(%m, i64[1] 0)
  %y = div(i32[] 1, %none)
  yield %y
}
--- unchanged
