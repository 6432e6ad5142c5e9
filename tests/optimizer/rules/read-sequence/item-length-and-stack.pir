graph(%a: f32[2], %b: f32[2]) {
  %s = sequence(%a, %b)
  %item = sequence_at(%s, i32[] -2)
  %n = sequence_length(%s)
  %stack = sequence_concat(%s) {axis=-1, new_axis=true}
  yield %item, %n, %stack
}
--- expect
graph(%a: f32[2], %b: f32[2]) {
  %p = unsqueeze(%a, i64[1] -1)
  %q = unsqueeze(%b, i64[1] -1)
  %stack = concat(%p, %q) {axis=-1}
  yield %a, i64[] 2, %stack
}
