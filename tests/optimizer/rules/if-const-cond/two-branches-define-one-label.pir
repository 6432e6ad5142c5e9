graph(%x: f32[2]) {
  %a = if(bool[1,1] true) {
    %t = neg(%x)
    yield %t
  } {
    yield %x
  }
  %b = if(bool[] false) {
    fail "never"
  } {
    %t = exp(%a)
    yield %t
  }
  yield %a, %b
}
--- expect
graph(%x: f32[2]) {
  %a = neg(%x)
  %b = exp(%a)
  yield %a, %b
}
