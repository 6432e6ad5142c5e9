graph(%x: bool[2,3]) {
  %y = non_zero(%x)
  yield %y
}
--- expect
graph(%x: bool[2,3]) {
  %0 = non_zero(%x)
  %1 = transpose(%0) {permutation=[1,0]}
  %y = transpose(%1) {permutation=[1,0]}
  yield %y
}
