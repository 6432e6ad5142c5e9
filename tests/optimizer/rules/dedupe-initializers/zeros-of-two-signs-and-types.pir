# math: exact
graph(%x: f32[20]) {
  %a = div(%x, f32[20] 0)
  %b = div(%x, f32[20] -0.0)
  yield %a, %b, i32[20] 0, f32[4,5] 0
}
--- unchanged
