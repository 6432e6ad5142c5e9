# rules: if-to-select
graph(%a: i32[], %b: i32[]) {
  %c = less(i32[] 0, %b)
  %y = if(%c) {
    %q = div(%a, %b)
    yield %q
  } {
    yield %a
  }
  yield %y
}
--- unchanged
