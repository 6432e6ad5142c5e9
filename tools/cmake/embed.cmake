# Writes OUTPUT: the bytes of FILES, one after the other, as the initializer of an array of chars.
set(source "")
foreach(file IN LISTS FILES)
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," letters "${digits}")
  string(APPEND source "${letters}\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")
