graph(%x: f32[n,4,4,2], %gate: f32[2,1,1]) {
  %first = transpose(%x) {permutation=[0,3,1,2]}
  %scaled = mul(%first, f32[2,1,1] [1, 2])
  %gated = add(%scaled, %gate)
  %both = concat(%gated, %first) {axis=1}
  %padded = pad(%both, i64[8] [0, 0, 1, 0, 0, 0, 0, 2]) {mode=reflect}
  %part = slice(%padded, i64[2] [0, 1], i64[2] [9, 4])
  %large = resize(%part, i64[4] [1, 3, 10, 6])
  %mean = reduce_mean(%large, i64[2] [2, 3]) {keep_axes=true}
  %centred = sub(%large, %mean)
  %last = transpose(%centred) {permutation=[0,2,3,1]}
  yield %last
}
--- expect
graph(%x: f32[n,4,4,2], %gate: f32[2,1,1]) {
  %scaled = mul(%x, f32[1,1,1,2] [1, 2])
  %whole = unsqueeze(%gate, i64[1] 0)
  %turned = transpose(%whole) {permutation=[0,2,3,1]}
  %gated = add(%scaled, %turned)
  %both = concat(%gated, %x) {axis=3}
  %padded = pad(%both, i64[8] [0, 0, 1, 0, 0, 0, 0, 2], _, i64[4] [0, 3, 1, 2]) {mode=reflect}
  %part = slice(%padded, i64[2] [0, 1], i64[2] [9, 4], i64[2] [0, 3])
  %large = resize(%part, i64[4] [1, 10, 6, 3])
  %mean = reduce_mean(%large, i64[2] [1, 2]) {keep_axes=true}
  %centred = sub(%large, %mean)
  yield %centred
}
