# sizes: n=5
graph(%x: f32[n]) {
  %y = sizes(%x) {program=[1,0,0,0,1000000000,3,0,7,4]}
  yield %y
}
--- without sizes
