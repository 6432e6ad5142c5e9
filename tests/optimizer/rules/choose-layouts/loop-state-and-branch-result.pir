graph(%x: f32[1,2,5], %go: bool[]) {
  %y = loop(i64[] 3, bool[] true, %x) (%i: i64[], %s: f32[1,2,5]) {
    %next = if(%go) {
      %last = transpose(%s) {permutation=[0,2,1]}
      %mixed = conv(%last, f32[2,1,2] ...) {groups=1}
      %first = transpose(%mixed) {permutation=[0,2,1]}
      yield %first
    } {
      %negated = neg(%s)
      yield %negated
    }
    yield bool[] true, %next
  }
  yield %y
}
--- expect
graph(%x: f32[1,2,5], %go: bool[]) {
  %last = transpose(%x) {permutation=[0,2,1]}
  %y = loop(i64[] 3, bool[] true, %last) (%i: i64[], %s: f32[1,5,2]) {
    %next = if(%go) {
      %mixed = conv(%s, f32[2,1,2] ...) {groups=1}
      yield %mixed
    } {
      %negated = neg(%s)
      yield %negated
    }
    yield bool[] true, %next
  }
  %first = transpose(%y) {permutation=[0,2,1]}
  yield %first
}
