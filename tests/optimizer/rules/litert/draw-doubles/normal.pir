graph() {
  %y = random(i64[1] 0) {to=f64, distribution=normal}
  yield %y
}
--- unchanged
