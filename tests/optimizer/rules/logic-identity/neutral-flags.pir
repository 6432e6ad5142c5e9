graph(%x: bool[2]) {
  %a = and(bool[] true, %x)
  %b = or(%a, bool[2] false)
  yield %b
}
--- expect
graph(%x: bool[2]) {
  yield %x
}
