# runs: never
graph(%x: f32[2]) {
  %empty = optional() {element=f32}
  %item = optional_get(%empty)
  yield %item
}
--- unchanged
