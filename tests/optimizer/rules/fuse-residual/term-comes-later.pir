graph(%x: f32[n,2]) {
  %y = dense(%x, f32[2,2] ...)
  %late = abs(%x)
  %sum = add(%y, %late)
  yield %sum
}
--- expect
graph(%x: f32[n,2]) {
  %late = abs(%x)
  %sum = dense(%x, f32[2,2] ..., _, %late)
  yield %sum
}
