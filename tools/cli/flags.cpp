#include "tools/cli/flags.h"

#include <gflags/gflags.h>

#include "optimizer/ir/graph.h"

// The description of a flag that takes a value starts with the value's form and a colon.

DEFINE_bool(json, false, "Gives the report, or the error, as JSON.");
DEFINE_string(output, "", "PATH: Where to write.");

// gflags keeps only a flag's last value, so these are read from the `Invocation`.
DEFINE_string(shape, "", "NAME=1,3,224,224: Pins an input's shape. -1 leaves a size open.");
DEFINE_string(dim, "", "NAME=SIZE: Pins a named size in all inputs.");
DEFINE_string(set, "", "NAME=VALUE,...: Makes an input a constant. One value fills it.");
DEFINE_string(disable, "", "RULE,...: Turns rules off, or `all` of them. See `pith rules`.");
DEFINE_string(lower, "", "OP,...: Splits or lowers ONNX operators. See `pith rules`.");
DEFINE_string(width, "", "NAME=WIDTH: Gives one weight tensor a width. * in NAME is any text.");
DEFINE_string(channels_last, "", "NAME: Moves an input's axis 1 to the end, in a .tflite file.");
DEFINE_string(dump_ir, "", "STAGE,...: Prints the IR after these stages, or after `all`.");

DEFINE_string(weights, "f32", "f32|f16|int8|int4: Rounds the weights. int4/64 sets the block.");
DEFINE_string(activations, "f32", "f32|int8: Also quantizes the inputs of 8-bit products.");

DEFINE_string(math, "safe",
              "exact|safe|fast: What rewrites may change: nothing, rounding, or more.");
DEFINE_bool(freeze_defaults, false, "Makes constants of the inputs that have defaults.");
DEFINE_bool(allow_custom, false, "Leaves unknown operators for the app to supply.");
DEFINE_uint32(fold_result_mib, pith::FoldBudget{}.result_growth >> 20,
              "N: How far folding may grow one result.");
DEFINE_uint32(fold_total_mib, pith::FoldBudget{}.total_growth >> 20,
              "N: How far folding may grow the whole model.");
DEFINE_int64(rewrite_limit, 0, "N: Stops optimizing after N rewrites, to bisect a wrong result.");
DEFINE_bool(verify_rewrites, false, "Checks the IR after every rewrite, which is slow.");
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
DEFINE_bool(markdown, false, "Writes the list as a page of the manual.");
