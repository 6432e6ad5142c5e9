graph(%a: bool[4], %b: bool[4]) {
  %y = and(%a, %b)
  yield %y
}
--- unchanged
