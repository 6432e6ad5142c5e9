# math: exact
graph(%x: f64[16]) {
  %y = reciprocal(%x)
  yield %y
}
--- without reciprocal
