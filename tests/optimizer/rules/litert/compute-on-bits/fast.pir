# math: fast
graph(%x: f64[16]) {
  %y = reciprocal(%x)
  yield %y
}
--- unchanged
