// The command's flags, but for those of conversion_flags.h. `commands()` says which takes which.
#pragma once

#include <gflags/gflags_declare.h>

DECLARE_bool(json);
DECLARE_string(output);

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
DECLARE_string(html);
DECLARE_bool(markdown);
