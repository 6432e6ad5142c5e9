graph(%x: f32[2,t]) {
  %y = gather(%x, i64[] -1) {axis=1}
  yield %y
}
--- expect
graph(%x: f32[2,t]) {
  %sizes = shape(%x) {start=1, end=2}
  %size = reshape(%sizes, i64[0] [])
  %back = mul(i64[] 1, %size)
  %counted = add(i64[] -1, %back)
  %is_outside = less(%counted, i64[] 0)
  %index = select(%is_outside, %size, %counted)
  %y = gather(%x, %index) {axis=1}
  yield %y
}
