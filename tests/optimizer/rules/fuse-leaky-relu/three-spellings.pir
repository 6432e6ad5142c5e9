graph(%x: f32[8]) {
  %low = mul(%x, f32[] 0.25)
  %a = max(%low, %x)
  %negative = less(%x, f32[] 0)
  %b = select(%negative, %low, %x)
  %positive = less(f32[] 0, %x)
  %c = select(%positive, %x, %low)
  yield %a, %b, %c
}
--- expect
graph(%x: f32[8]) {
  %a = activation(%x) {activation=leaky_relu, alpha=0.25}
  %b = activation(%x) {activation=leaky_relu, alpha=0.25}
  %c = activation(%x) {activation=leaky_relu, alpha=0.25}
  yield %a, %b, %c
}
