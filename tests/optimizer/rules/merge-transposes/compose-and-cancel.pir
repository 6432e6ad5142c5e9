graph(%x: f32[2,3,4]) {
  %a = transpose(%x) {permutation=[1,2,0]}
  %b = transpose(%a) {permutation=[0,2,1]}
  %c = transpose(%a) {permutation=[2,0,1]}
  yield %b, %c
}
--- expect
graph(%x: f32[2,3,4]) {
  %b = transpose(%x) {permutation=[1,0,2]}
  yield %b, %x
}
