graph(%x: u8[2,2]) {
  %a = dequantize(%x, f32[] 1, u8[] 1) {to=i32}
  %w = dequantize(i8[2,3] [1, -2, 3, 4, 5, -6], f32[] 1) {to=i32}
  %p = matmul(%a, %w)
  %y = cast(%p) {to=f32}
  yield %y
}
--- expect
graph(%x: u8[2,2]) {
  %a = dequantize(%x, f32[] 1, u8[] 1) {to=f32}
  %y = dense(%a, f32[3,2] [1, 4, -2, 5, 3, -6])
  yield %y
}
