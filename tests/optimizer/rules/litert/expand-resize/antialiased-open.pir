# sizes: n=23
graph(%x: f32[2,n]) {
  %y = resize(%x, i64[2] [2, 5]) {interpolation=linear, antialias=true}
  yield %y
}
--- without resize
