# math: exact
graph(%x: f32[1] = f32[1] -0.0) {
  %a = add(%x, f32[] 0)
  %b = sub(%x, f32[] -0.0)
  %y = reciprocal(%a)
  yield %y, %b
}
--- unchanged
