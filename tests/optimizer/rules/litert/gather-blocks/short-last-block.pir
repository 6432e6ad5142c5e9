# rules: gather-blocks, fold-constants
graph(%i: i64[n,2]) {
  %table = dequantize(u4[40,35] ..., f32[40,3] ..., u4[40,3] ...) {to=f32, axis=1, block=16}
  %y = gather(%table, %i)
  yield %y
}
--- without dequantize
