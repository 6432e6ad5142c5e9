graph(%b: f32[1,8,4], %s: f32[1,2,8]) {
  %all = non_max_suppression(%b, %s, i64[] 100, f32[] 0.5)
  %boxes = gather(%all, i64[] 2) {axis=1}
  %y = slice(%boxes, i64[1] -9, i64[1] 3)
  yield %y
}
--- unchanged
