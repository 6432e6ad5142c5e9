graph(%x: f32[4]) {
  %y = cast(%x) {to=bf16}
  yield %y
}
--- unchanged
