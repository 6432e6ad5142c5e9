graph(%x: f32[n]) {
  %s = shape(%x) {end=1}
  %y = random(%s) {to=f32, seeded=true}
  yield %y
}
--- expect
graph(%x: f32[n]) {
  %s = shape(%x) {end=1}
  %0 = cast(%s) {to=i32}
  %y = random(%0) {to=f32, seeded=true}
  yield %y
}
