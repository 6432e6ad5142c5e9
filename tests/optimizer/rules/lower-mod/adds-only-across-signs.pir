# lower: Mod
# math: exact
graph(%a: i8[3] = i8[3] [100, -7, -128], %b: i8[3] = i8[3] [120, 3, -1]) {
  %y = mod(%a, %b)
  yield %y
}
--- without mod
