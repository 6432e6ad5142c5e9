graph(%x: f32[2,1], %z: f32[2], %c: bool[]) {
  %any = if(%c) {
    yield %x
  } {
    yield %z
  }
  %u = unsqueeze(%any, i64[1] -1)
  %y = squeeze(%u, i64[1] -1)
  yield %y
}
--- without unsqueeze
