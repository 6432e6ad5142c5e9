graph(%x: f32[20], %c: bool[]) {
  %a = add(%x, f32[20] nan)
  %y = if(%c) {
    %b = mul(%a, f32[20] nan)
    yield %b
  } {
    %d = sub(%a, f32[20] nan)
    yield %d
  }
  yield %y
}
--- expect
graph(%x: f32[20], %c: bool[]) {
  %w = f32[20] nan
  %a = add(%x, %w)
  %y = if(%c) {
    %b = mul(%a, %w)
    yield %b
  } {
    %d = sub(%a, %w)
    yield %d
  }
  yield %y
}
