graph(%x: f32[6]) {
  %a = bitcast(%x) {to=i32}
  %b = reshape(%a, i64[2] [2, 3])
  yield %b
}
--- unchanged
