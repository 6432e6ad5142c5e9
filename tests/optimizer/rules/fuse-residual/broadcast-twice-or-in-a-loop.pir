graph(%x: f32[3,2], %row: f32[1,2]) {
  %a = dense(%x, f32[2,2] ...)
  %broadcast = add(%a, %row)
  %b = dense(%x, f32[2,2] ...)
  %doubled = add(%b, %b)
  %once = dense(%x, f32[2,2] ...)
  %sum = loop(i64[] 3, bool[] true, %x) (%i: i64[], %s: f32[3,2]) {
    %next = add(%once, %s)
    yield bool[] true, %next
  }
  yield %broadcast, %doubled, %sum
}
--- unchanged
