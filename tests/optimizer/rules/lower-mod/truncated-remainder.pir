# lower: Mod
graph(%a: i8[3]) {
  %y = rem(%a, i8[] 3)
  yield %y
}
--- unchanged
