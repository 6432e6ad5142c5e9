graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a = add(%x, %y)
  %z = if(%c) {
    %b = add(%y, %x)
    %e = exp(%b)
    %n = neg(%e)
    yield %n
  } {
    %f = exp(%a)
    %s = sin(%f)
    yield %s
  }
  %g = exp(%a)
  yield %z, %g
}
--- expect
graph(%x: f32[2], %y: f32[2], %c: bool[]) {
  %a = add(%x, %y)
  %e = exp(%a)
  %z = if(%c) {
    %n = neg(%e)
    yield %n
  } {
    %s = sin(%e)
    yield %s
  }
  yield %z, %e
}
