graph(%x: f32[4]) {
  %ones = pad(%x, i64[2] 1, f32[] 1)
  %a = pad(%ones, i64[2] 1)
  %mirrored = pad(%x, i64[2] 1) {mode=reflect}
  %b = pad(%mirrored, i64[2] 1) {mode=reflect}
  %cropped = pad(%x, i64[2] -1)
  %c = pad(%cropped, i64[2] 1)
  yield %a, %b, %c
}
--- unchanged
