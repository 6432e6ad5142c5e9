graph(%x: f32[n,m,4]) {
  %y = sizes(%x) {program=[1,0,0,0,2,4,1,0,1]}
  yield %y
}
--- without sizes
