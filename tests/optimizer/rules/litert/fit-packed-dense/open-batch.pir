# rules: fit-packed-dense, fold-constants
# sizes: n=0
graph(%x: f32[n,m,64]) {
  %w = dequantize(i4[16,64] ..., f32[16,2] ...) {to=f32, axis=1, block=32}
  %y = dense(%x, %w, f32[16] ...)
  yield %y
}
--- without dequantize
