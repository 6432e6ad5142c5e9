graph(%b: f32[1,3,4]) {
  %y = non_max_suppression(%b, f32[1,1,3] [3, 2, 1], i64[] 3, f32[] 0.1)
  yield %y
}
--- unchanged
