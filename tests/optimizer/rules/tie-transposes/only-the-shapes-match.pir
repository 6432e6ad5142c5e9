graph(%x: f32[1,256]) {
  %w = f32[64,256] ...
  %v = f32[256,64] ...
  %h = dense(%x, %w)
  %y = dense(%h, %v)
  yield %y
}
--- unchanged
