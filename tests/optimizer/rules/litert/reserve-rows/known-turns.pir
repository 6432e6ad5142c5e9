graph(%x: f32[3], %go: bool[]) {
  %y = loop(i64[] 5, bool[] true, f32[0,3] []) (%turn: i64[], %rows: f32[k,3]) {
    %step = cast(%turn) {to=f32}
    %row = add(%x, %step)
    %longer = append(%rows, %row)
    yield bool[] true, %longer
  }
  yield %y
}
--- without append
