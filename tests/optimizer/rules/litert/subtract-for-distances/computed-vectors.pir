graph(%x: f32[3,2], %v: f32[4,2]) {
  %others = cast(%v) {to=f64}
  %own = mul(%others, %others)
  %lengths = reduce_sum(%own, i64[1] 1)
  %wide = cast(%x) {to=f64}
  %squares = mul(%wide, %wide)
  %norms = reduce_sum(%squares, i64[1] 1) {keep_axes=true}
  %both = add(%norms, %lengths)
  %products = matmul(%wide, %others) {transpose_b=true}
  %twice = mul(%products, f64[] 2)
  %distances = sub(%both, %twice)
  %y = cast(%distances) {to=f32}
  yield %y
}
--- without matmul
