# runs: never
graph(%x: f32[2]) {
  %y = if(bool[] true) {
    fail "always"
  } {
    yield %x
  }
  yield %y
}
--- unchanged
