graph(%a: f32[1,2], %b: f32[2,1]) {
  %inner = concat(%a, %a) {axis=0}
  %outer = concat(%inner, %b) {axis=1}
  yield %outer
}
--- unchanged
