graph(%x: f32[2], %z: f32[2,2]) {
  %all = sequence(%x, %z) {element=f32}
  %y = sequence_at(%all, i64[] 1)
  yield %y
}
--- unchanged
