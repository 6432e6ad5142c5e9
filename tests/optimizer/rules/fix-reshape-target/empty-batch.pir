# [0, -1] would fail on this input.
# sizes: n=0
graph(%x: f32[n,m,6]) {
  %target = sizes(%x) {program=[1, 0, 0, 1, 0, 1, 0, 6, 3]}
  %y = reshape(%x, %target) {allow_zero=true}
  yield %y
}
--- unchanged
