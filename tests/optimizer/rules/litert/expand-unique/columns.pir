# sizes: n=20
graph(%x: i64[2,n]) {
  %y, %first, %inverse, %counts = unique(%x) {axis=-1}
  yield %y, %first, %inverse, %counts
}
--- without unique
