# These become recipes, which must read back as the kernels would have computed them.
# math: exact
graph() {
  %wide = cast(f16[5,37,11] ...) {to=f32}
  %turned = transpose(%wide) {permutation=[2,0,1]}
  %again = transpose(%turned) {permutation=[1,0,2]}
  %flat = reshape(%again, i64[2] [55, 37])
  %y = transpose(%flat)
  yield %y
}
--- expect
graph() {
  yield f32[37,55] ...
}
