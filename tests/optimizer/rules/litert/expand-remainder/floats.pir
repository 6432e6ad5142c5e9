graph(%x: f32[16], %d: f32[16]) {
  %y = rem(%x, %d)
  yield %y
}
--- without rem
