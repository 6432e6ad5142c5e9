graph(%a: f32[2,n], %b: f32[2,1], %none: f32[2,0]) {
  %inner = concat(%a, %b) {axis=-1}
  %outer = concat(%b, %inner, %none) {axis=1}
  %alone = concat(%none, %a) {axis=1}
  yield %outer, %alone
}
--- expect
graph(%a: f32[2,n], %b: f32[2,1], %none: f32[2,0]) {
  %outer = concat(%b, %a, %b) {axis=1}
  yield %outer, %a
}
