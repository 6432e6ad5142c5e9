graph(%x: f32[30000], %go: bool[]) {
  %y = loop(i64[] 3, bool[] true, f32[0,30000] []) (%turn: i64[], %rows: f32[k,30000]) {
    %step = cast(%turn) {to=f32}
    %row = add(%x, %step)
    %longer = append(%rows, %row)
    yield bool[] true, %longer
  }
  yield %y
}
--- unchanged
