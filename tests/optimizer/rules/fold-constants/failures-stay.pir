# Each might sit in a branch that never runs.
# runs: never
graph() {
  %a = div(i64[] 1, i64[] 0)
  %b = gather(f32[2] [1, 2], i64[] 2)
  %c = cast(f32[] 3e9) {to=i32}
  yield %a, %b, %c
}
--- unchanged
