graph(%x: f32[n]) {
  %a = neg(%x)
  %b = exp(%a)
  %c = sub(%b, f32[] 1)
  %y = reciprocal(%c)
  yield %y
}
--- unchanged
