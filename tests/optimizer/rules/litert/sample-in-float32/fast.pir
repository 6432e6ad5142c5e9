# math: fast
graph(%x: f64[4,2]) {
  %y = dft(%x)
  yield %y
}
--- with cast
