graph(%x: u8[2,2], %b: i32[3]) {
  %a = dequantize(%x, f32[] 1, u8[] 1) {to=i32}
  %w = dequantize(i8[2,3] [1, -2, 3, 4, 5, -6], f32[] 1) {to=i32}
  %p = matmul(%a, %w)
  %s = sub(%b, %p)
  %y = cast(%s) {to=f32}
  yield %y
}
--- unchanged
