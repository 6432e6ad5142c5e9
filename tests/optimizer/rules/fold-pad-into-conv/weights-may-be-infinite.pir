graph(%x: f32[1,4,2], %w: f32[2,3,1] = f32[2,3,1] [inf, 1, 1, 1, 1, 1]) {
  %padded = pad(%x, i64[6] [0, 1, 0, 0, 1, 0])
  %a = conv(%padded, %w) {groups=2}
  %b = conv(%padded, f32[2,3,1] [1, 1, 1, 1, 1, -inf]) {groups=2}
  yield %a, %b
}
--- unchanged
