graph() {
  %y = random(i64[1] 3) {to=f32, seeded=true}
  yield %y
}
--- unchanged
