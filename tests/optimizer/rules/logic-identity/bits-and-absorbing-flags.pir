graph(%x: i32[2], %b: bool[2]) {
  %low = and(%x, i32[] 1)
  %all = or(%b, bool[] true)
  yield %low, %all
}
--- unchanged
