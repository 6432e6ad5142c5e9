# math: fast
graph(%x: f32[2]) {
  %y = mul(f32[] 0, %x)
  yield %y
}
--- expect
graph(%x: f32[2]) {
  yield f32[2] 0
}
