graph(%x: f32[n], %c: bool[]) {
  %y = if(%c) {
    %a = shape(%x) {end=1}
    yield %a
  } {
    %b = shape(%x) {end=1}
    %twice = add(%b, %b)
    yield %twice
  }
  %z = shape(%x) {end=1}
  yield %y, %z
}
--- expect
graph(%x: f32[n], %c: bool[]) {
  %y = if(%c) {
    %a = sizes(%x) {program=[1, 0, 0]}
    yield %a
  } {
    %twice = sizes(%x) {program=[1, 0, 0, 0, 2, 3]}
    yield %twice
  }
  %z = sizes(%x) {program=[1, 0, 0]}
  yield %y, %z
}
