# A rectifier keeps the low bits of x, which may be all that the subtraction leaves.
graph(%x: f32[3,2]) {
  %h = activation(%x) {activation=relu}
  %centred = sub(%h, f32[] 1000000)
  %y = dense(%centred, f32[2,2] ...)
  yield %y
}
--- unchanged
