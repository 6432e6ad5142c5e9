# math: fast
# sizes: n=0
graph(%x: f32[n]) {
  %s = shape(%x) {end=1}
  %y = random(%s) {to=f64}
  yield %y
}
--- expect
graph(%x: f32[n]) {
  %s = shape(%x) {end=1}
  %0 = random(%s) {to=f32}
  %y = cast(%0) {to=f64}
  yield %y
}
