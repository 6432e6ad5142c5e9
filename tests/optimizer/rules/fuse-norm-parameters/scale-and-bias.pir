graph(%x: f32[n,2]) {
  %norm = layer_norm(%x) {axis=1, epsilon=0.125}
  %scaled = mul(f32[2] [2, 3], %norm)
  %y = add(%scaled, f32[1,2] [4, 5])
  yield %y
}
--- expect
graph(%x: f32[n,2]) {
  %y = layer_norm(%x, f32[2] [2, 3], f32[1,2] [4, 5]) {axis=1, epsilon=0.125}
  yield %y
}
