graph(%x: f32[3], %i: i32[3], %short: i16[3], %half: f16[3]) {
  %rounded = cast(%x) {to=f16}
  %a = cast(%rounded) {to=f32}
  %inexact = cast(%i) {to=f32}
  %b = cast(%inexact) {to=i32}
  %unsigned = cast(%i) {to=u64}
  %c = cast(%unsigned) {to=f64}
  %real = cast(%short) {to=f32}
  %saturated = cast(%real) {to=i8}
  %brain = cast(%half) {to=bf16}
  %d = cast(%brain) {to=f32}
  yield %a, %b, %c, %saturated, %d
}
--- unchanged
