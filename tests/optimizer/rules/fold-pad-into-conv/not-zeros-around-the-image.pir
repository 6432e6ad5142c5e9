graph(%x: f32[1,4,2]) {
  %w = f32[1,3,2] ...
  %ones = pad(%x, i64[6] [0, 1, 0, 0, 1, 0], f32[] 1)
  %a = conv(%ones, %w) {groups=1}
  %edges = pad(%x, i64[6] [0, 1, 0, 0, 1, 0]) {mode=edge}
  %b = conv(%edges, %w) {groups=1}
  %channels = pad(%x, i64[6] [0, 0, 1, 0, 0, 0])
  %c = conv(%channels, f32[1,3,3] ...) {groups=1}
  %zeros = pad(%x, i64[6] [0, 1, 0, 0, 1, 0])
  %d = conv(%zeros, %w) {padding=same_upper, groups=1}
  yield %a, %b, %c, %d
}
--- unchanged
