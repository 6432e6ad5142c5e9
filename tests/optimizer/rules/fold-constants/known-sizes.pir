# The sizes that are numbers fold, whatever the others are.
graph(%x: f32[n,6]) {
  %shape = shape(%x) {end=2}
  %width = gather(%shape, i64[] -1)
  %count = reduce_prod(%shape)
  %negative = less(%count, i64[] 0)
  yield %width, %negative
}
--- expect
graph(%x: f32[n,6]) {
  yield i64[] 6, bool[] false
}
