// The command's flags. `commands()` says which command takes which.
#pragma once

#include <gflags/gflags_declare.h>

DECLARE_bool(json);
DECLARE_string(output);

DECLARE_string(weights);
DECLARE_string(activations);

DECLARE_string(math);
DECLARE_bool(freeze_defaults);
DECLARE_bool(allow_custom);
DECLARE_uint32(fold_result_mib);
DECLARE_uint32(fold_total_mib);
DECLARE_int64(rewrite_limit);
DECLARE_bool(verify_rewrites);
DECLARE_string(depfile);
DECLARE_bool(hits);

DECLARE_string(inputs);
DECLARE_string(format);
DECLARE_int32(threads);
DECLARE_double(seconds);
DECLARE_bool(profile);

DECLARE_string(name);
DECLARE_bool(embed);

DECLARE_bool(ir);
DECLARE_bool(markdown);
