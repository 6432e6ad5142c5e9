# rules: tie-transposes, fold-constants
graph(%x: f32[1,256]) {
  %w = f32[64,256] ...
  %h = dense(%x, %w) {activation=relu}
  %t = transpose(%w)
  %y = dense(%h, %t, f32[256] 1)
  yield %y
}
--- expect
graph(%x: f32[1,256]) {
  %w = f32[64,256] ...
  %p = matmul(%x, %w) {transpose_b=true}
  %h = activation(%p) {activation=relu}
  %q = matmul(%h, %w)
  %y = add(%q, f32[256] 1)
  yield %y
}
