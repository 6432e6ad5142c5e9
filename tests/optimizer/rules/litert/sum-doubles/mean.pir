graph(%x: f64[n,5,m]) {
  %y = reduce_mean(%x, i64[2] [0, 1]) {keep_axes=true}
  yield %y
}
--- without reduce_mean
