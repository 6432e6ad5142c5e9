graph(%x: i8[2,3]) {
  %y = quantized_dense(%x, f32[4,3] ..., _, _, f32[] 0.5)
  yield %y
}
--- expect
graph(%x: i8[2,3]) {
  %1 = f32[4,3] ...
  %0 = dequantize(%x, f32[] 0.5) {to=f32}
  %y = dense(%0, %1)
  yield %y
}
