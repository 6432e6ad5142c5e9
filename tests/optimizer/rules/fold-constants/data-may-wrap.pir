# x + 1 is not above every x.
graph(%x: i64[1] = i64[1] 9223372036854775807) {
  %list = concat(%x, %x)
  %next = add(%list, i64[] 1)
  %y = less(%list, %next)
  yield %y
}
--- unchanged
