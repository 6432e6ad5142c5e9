// The C source that lets an app use one model: a typed header, and the model's bytes.
#pragma once

#include <filesystem>
#include <pith/pith.hpp>
#include <string>
#include <string_view>

namespace pith {

/// Returns the text's ASCII letters and digits in lower case, with one underscore for each run of
/// anything else between them. The result may be empty, or start with a digit.
std::string identifier_from(std::string_view text);

/// Every identifier that these declare starts with `name`, in lower or upper case.
std::string c_header(const Model& model, std::string_view name, bool embedded);
/// Has the assembler read `file`, so that compiling takes no longer than copying it.
std::string c_embedding(const std::filesystem::path& file, std::string_view name);

}  // namespace pith
