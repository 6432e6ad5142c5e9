graph(%x: f32[8]) {
  %high = mul(%x, f32[] 2)
  %a = max(%high, %x)
  %negative = less(%x, f32[] 0)
  %b = select(%negative, %x, %high)
  yield %a, %b
}
--- unchanged
