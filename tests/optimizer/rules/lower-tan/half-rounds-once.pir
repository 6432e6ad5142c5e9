# lower: Tan
graph(%x: f16[2] = f16[2] [1.5703125, -0.0]) {
  %y = tan(%x)
  yield %y
}
--- expect
graph(%x: f16[2] = f16[2] [1.5703125, -0.0]) {
  %wide = cast(%x) {to=f32}
  %sin = sin(%wide)
  %cos = cos(%wide)
  %tan = div(%sin, %cos)
  %y = cast(%tan) {to=f16}
  yield %y
}
