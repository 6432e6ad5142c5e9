graph(%x: f8e5m2[2,3]) {
  %y = transpose(%x)
  yield %y
}
--- expect
graph(%x: f8e5m2[2,3]) {
  %0 = bitcast(%x) {to=u8}
  %1 = transpose(%0)
  %y = bitcast(%1) {to=f8e5m2}
  yield %y
}
