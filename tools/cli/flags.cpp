#include "tools/cli/flags.h"

#include <gflags/gflags.h>

// The description of a flag that takes a value starts with the value's form and a colon.

DEFINE_bool(json, false, "Gives the report, or the error, as JSON.");
DEFINE_string(output, "", "PATH: Where to write.");

DEFINE_string(dump_ir, "", "STAGE,...: Prints the IR after these stages, or after `all`.");
DEFINE_string(depfile, "", "PATH: Also lists the model's files there, for Make or Ninja.");
DEFINE_bool(hits, false, "Also lists how often each rule changed the graph.");

DEFINE_string(inputs, "", "PATH: A folder of NAME.npy or input_K.pb files, or one .npz file.");
DEFINE_string(format, "npy", "npy|pb: How to write the outputs.");
DEFINE_int32(threads, 1, "N: How many threads a run may use.");
DEFINE_double(seconds, 1, "S: How long to go on timing, after five runs.");
DEFINE_bool(profile, false, "Also times each operator and node, in further runs.");

DEFINE_string(name, "", "NAME: Names the files and starts each identifier. Default: the model's.");
DEFINE_bool(embed, false, "Also writes NAME.c, which puts the model's bytes into a program.");

DEFINE_bool(ir, false, "Also prints an ONNX model's IR, as it would be written.");
DEFINE_string(html, "", "PATH: Also writes a page with the graph, its bytes and its memory.");
DEFINE_bool(markdown, false, "Writes the list as a page of the manual.");
