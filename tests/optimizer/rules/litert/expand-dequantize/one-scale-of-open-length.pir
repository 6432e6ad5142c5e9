# sizes: k=1
graph(%q: i8[3], %scale: f32[k]) {
  %y = dequantize(%q, %scale) {to=f32, axis=1}
  yield %y
}
--- without dequantize
