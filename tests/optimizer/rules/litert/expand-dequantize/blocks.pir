graph(%x: i8[2,3]) {
  %y = dequantize(%x, f32[2,2] [1, 2, 3, 4], i8[2,2] [0, 1, -1, 2]) {to=f32, axis=1, block=2}
  yield %y
}
--- without dequantize
