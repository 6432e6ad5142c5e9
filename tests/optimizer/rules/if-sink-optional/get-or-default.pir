# rules: if-sink-optional, read-optional, if-same-result, merge-ifs, if-prune-outputs
graph(%x: f32[2], %d: f32[2], %c: bool[]) {
  %o = if(%c) {
    %full = optional(%x)
    yield %full
  } {
    %empty = optional() {element=f32}
    yield %empty
  }
  %has = optional_has(%o)
  %y = if(%has) {
    %item = optional_get(%o)
    yield %item
  } {
    yield %d
  }
  yield %y
}
--- expect
graph(%x: f32[2], %d: f32[2], %c: bool[]) {
  %y = if(%c) {
    yield %x
  } {
    yield %d
  }
  yield %y
}
