graph(%x: f32[2]) {
  %full = optional(%x)
  %empty = optional() {element=f32}
  %item = optional_get(%full)
  %yes = optional_has(%full)
  %no = optional_has(%empty)
  yield %item, %yes, %no
}
--- expect
graph(%x: f32[2]) {
  yield %x, bool[] true, bool[] false
}
