graph() {
  %zeros = expand(f32[] 0, i64[2] [64, 64])
  %noise = random(i64[1] 2) {to=f32, seeded=true, seed=1}
  yield %zeros, %noise
}
--- unchanged
