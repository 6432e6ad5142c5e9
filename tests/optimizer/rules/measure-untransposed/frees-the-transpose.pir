# rules: measure-untransposed, fold-constants
graph(%x: f32[n,3]) {
  %turned = transpose(%x)
  %y = shape(%turned) {start=0, end=2}
  yield %y
}
--- expect
graph(%x: f32[n,3]) {
  %y = sizes(%x) {program=[0,3,1,0,0]}
  yield %y
}
