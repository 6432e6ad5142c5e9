graph(%x: f32[2,3], %wide: f64[1,2,1]) {
  %shared = dense(%x, f32[2,3] ...)
  %a = activation(%shared) {activation=relu}
  %active = dense(%x, f32[2,3] ...) {activation=tanh}
  %b = activation(%active) {activation=relu}
  %double = conv(%wide, f64[1,1,1] 2) {groups=1}
  %c = activation(%double) {activation=relu}
  yield %shared, %a, %b, %c
}
--- unchanged
