# The library finds these by name. It never calls into Java, so nothing else must be kept.
-keepclasseswithmembernames,includedescriptorclasses class pith.Native {
  native <methods>;
}
