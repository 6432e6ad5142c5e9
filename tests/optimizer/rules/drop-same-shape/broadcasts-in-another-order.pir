# sizes: l=1, m=3, n=3
graph(%a: f32[l], %b: f32[m], %c: f32[n]) {
  %ab = add(%a, %b)
  %abc = add(%ab, %c)
  %cb = add(%c, %b)
  %cba = add(%cb, %a)
  %size = shape(%cba)
  %y = expand(%abc, %size)
  yield %y
}
--- without expand
