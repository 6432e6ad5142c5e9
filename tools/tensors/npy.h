// NumPy's .npy format: a header that is a Python dictionary, then the elements.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "converter/ports/labels.h"
#include "optimizer/ir/constant.h"

namespace pith {

/// Reads every version, in either element order and byte order. The result may be a view of
/// `bytes`, which `owner` keeps alive. Strings become their indices among `labels`, and without
/// those are an `Error`, as is all else that it cannot read.
Constant parse_npy(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner,
                   const Labels* labels = nullptr);

bool numpy_has(ElementType element);

/// NumPy must have the tensor's type. Throws an `Error`.
void write_npy(const std::filesystem::path& path, const Constant& tensor);

}  // namespace pith
