graph(%x: f32[2,2]) {
  %w = f32[2,2] ...
  %a = dense(%x, %w)
  %along_rows = add(%a, f32[2,1] [1, 2])
  %b = dense(%x, %w)
  %negated = sub(f32[2] [1, 2], %b)
  %c = dense(%x, %w)
  %widened = add(%c, f32[1,1,2] [1, 2])
  %d = dense(%x, %w) {activation=relu}
  %late = add(%d, f32[2] [1, 2])
  %shared = dense(%x, %w)
  %sum = add(%shared, f32[2] [1, 2])
  %e = dense(%x, %w)
  %turned = transpose(%e)
  %across = add(%turned, f32[2] [1, 2])
  yield %along_rows, %negated, %widened, %late, %shared, %sum, %across
}
--- unchanged
