# rules: gather-integers, fold-constants
graph(%i: i64[2]) {
  %table = dequantize(i8[40,32] ..., f32[40] ...) {to=f32}
  %y = gather(%table, %i)
  yield %y
}
--- without dequantize
