graph(%x: sequence<f32[2]>) {
  %y = identity(%x)
  yield %y
}
--- expect
graph(%x: sequence<f32[2]>) {
  yield %x
}
