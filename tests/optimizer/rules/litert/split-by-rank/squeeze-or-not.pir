# sizes: n=1
graph(%x: f32[3,n]) {
  %n = shape(%x) {start=1, end=2}
  %one = equal(%n, i64[1] 1)
  %u = if(%one) {
    %flat = squeeze(%x, i64[1] 1)
    yield %flat
  } {
    yield %x
  }
  %m = unsqueeze(%u, i64[1] 0)
  %y = transpose(%m) {permutation=[1,0]}
  yield %y
}
--- expect
graph(%x: f32[3,n]) {
  %n = shape(%x) {start=1, end=2}
  %one = equal(%n, i64[1] 1)
  %0 = if(%one) {
    %flat = squeeze(%x, i64[1] 1)
    %m = unsqueeze(%flat, i64[1] 0)
    %y = transpose(%m) {permutation=[1,0]}
    yield %y
  } {
    fail "operand 0 has the shape [1,3,n], but needs 2 axes"
  }
  yield %0 as "y"
}
