# math: exact
graph(%x: f32[2] = f32[2] [-0.0, 0]) {
  %a = add(f32[] -0.0, %x)
  %b = sub(%a, f32[] 0)
  yield %b
}
--- expect
graph(%x: f32[2] = f32[2] [-0.0, 0]) {
  yield %x
}
