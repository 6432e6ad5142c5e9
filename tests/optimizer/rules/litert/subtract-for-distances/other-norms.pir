graph(%x: f32[n,2]) {
  %wide = cast(%x) {to=f64}
  %squares = mul(%wide, %wide)
  %norms = reduce_sum(%squares, i64[1] 1) {keep_axes=true}
  %both = add(%norms, f64[2] [5, 24])
  %products = matmul(%wide, f64[2,2] [1, 3, 2, 4])
  %twice = mul(%products, f64[] 2)
  %distances = sub(%both, %twice)
  %y = cast(%distances) {to=f32}
  yield %y
}
--- unchanged
