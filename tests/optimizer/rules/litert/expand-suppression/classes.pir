graph(%b: f32[2,8,4], %s: f32[2,3,8]) {
  %y = non_max_suppression(%b, %s, i64[] 3, f32[] 0.1, f32[] -1) {centred=true}
  yield %y
}
--- with top_k
