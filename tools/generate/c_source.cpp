#include "tools/generate/c_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <vector>

#include "converter/pith/loading.h"
#include "converter/system/contents.h"
#include "schema/file_layout.h"

namespace pith {
namespace {

using namespace fmt::literals;

constexpr std::string_view notice = "Written by `pith generate`. Do not edit.";

/// Returns text that means itself in a string of C or of the assembler, and cannot end a comment.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const bool trigraph = letter == '?' && result.ends_with('?');
    if (letter < ' ' || letter > '~' || letter == '"' || letter == '\\' || letter == '*' ||
        trigraph) {
      result += fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
    } else {
      result += letter;
    }
  }
  return result;
}

std::string upper(std::string text) {
  std::ranges::transform(text, text.begin(), [](char letter) { return std::toupper(letter); });
  return text;
}

/// Numbers an identifier that has been handed out before: x, x_2, x_3.
class Scope {
 public:
  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    for (int count = 2; !taken_.insert(name).second; ++count) {
      name = fmt::format("{}_{}", wanted, count);
    }
    return name;
  }

 private:
  std::set<std::string> taken_;
};

std::string_view c_type(pith_type type) {
  switch (type) {
    case PITH_F32: return "float";
    case PITH_F64: return "double";
    case PITH_BOOL: return "bool";
    case PITH_I2:
    case PITH_I4:
    case PITH_I8: return "int8_t";
    case PITH_I16: return "int16_t";
    case PITH_I32: return "int32_t";
    case PITH_I64: return "int64_t";
    case PITH_U32: return "uint32_t";
    case PITH_U64: return "uint64_t";
    // Floats that C lacks are given as their bits.
    default: return pith_type_size(type) == 2 ? "uint16_t" : "uint8_t";
  }
}

/// The suffix keeps it clear of keywords and macros.
std::string size_parameter(const pith_port& port, int axis) {
  const std::string name = identifier_from(port.size_names[axis]);
  if (name.empty() || std::isdigit(name[0]) != 0) return fmt::format("axis_{}_size", axis);
  return name.ends_with("_size") ? name : name + "_size";
}

/// An input or an output, with what C calls it.
struct Binding {
  const pith_port& port;
  std::string_view model;
  std::string name;
  /// The constant for its position.
  std::string index;
};

std::string setter(const Binding& input) {
  const pith_port& port = input.port;
  std::string parameters;
  std::vector<std::string> sizes;
  Scope scope;
  for (int axis = 0; axis < port.rank; ++axis) {
    if (port.sizes[axis] == PITH_UNKNOWN) {
      sizes.push_back(scope.claim(size_parameter(port, axis)));
      parameters += ", int64_t " + sizes.back();
    } else {
      sizes.push_back(fmt::to_string(port.sizes[axis]));
    }
  }
  std::string declaration;
  std::string shape = "0, NULL";
  if (port.rank == PITH_UNKNOWN) {
    parameters = ", size_t rank, const int64_t* shape";
    shape = "rank, shape";
  } else if (port.rank > 0) {
    declaration = fmt::format("  const int64_t shape[] = {{{}}};\n", fmt::join(sizes, ", "));
    shape = fmt::format("{}, shape", port.rank);
  }
  return fmt::format(R"(static inline pith_status {model}_set_{name}(
    pith_session* session, const {element}* data{parameters}) {{
{declaration}  const pith_tensor tensor = {{PITH_{type}, {shape}, data}};
  return pith_session_set_input(session, {index}, &tensor);
}}
)",
                     "model"_a = input.model, "name"_a = input.name, "index"_a = input.index,
                     "element"_a = c_type(port.type), "type"_a = upper(pith_type_name(port.type)),
                     "parameters"_a = parameters, "declaration"_a = declaration, "shape"_a = shape);
}

std::string getter(const Binding& output) {
  return fmt::format(R"(typedef struct {model}_output_{name} {{
  const {element}* data;
  size_t count;
  size_t rank;
  const int64_t* shape;
}} {model}_output_{name};
static inline pith_status {model}_get_{name}(
    pith_session* session, {model}_output_{name}* output) {{
  pith_tensor tensor = {{PITH_NONE, 0, NULL, NULL}};
  const pith_status status = pith_session_get_output(session, {index}, &tensor);
  output->data = (const {element}*)tensor.data;
  output->count = status == PITH_OK ? pith_tensor_count(&tensor) : 0;
  output->rank = tensor.rank;
  output->shape = tensor.shape;
  return status;
}}
)",
                     "model"_a = output.model, "name"_a = output.name, "index"_a = output.index,
                     "element"_a = c_type(output.port.type));
}

/// The inputs, or the outputs.
struct Side {
  std::string_view word;
  std::vector<runtime::LoadedModel::Port> runtime::LoadedModel::* stored;
  const pith_port* (*port)(const pith_model*, size_t);
  std::string (*accessor)(const Binding&);
};

constexpr Side inputs = {"input", &runtime::LoadedModel::inputs, pith_model_input, setter};
constexpr Side outputs = {"output", &runtime::LoadedModel::outputs, pith_model_output, getter};

std::string declarations(const Model& model, std::string_view model_name, const Side& side) {
  std::string text;
  Scope scope;
  const auto& stored = model.get()->*side.stored;
  for (size_t position = 0; position < stored.size(); ++position) {
    const pith_port& port = *side.port(model.get(), position);
    const std::string spelled = identifier_from(port.name);
    const std::string name = scope.claim(spelled.empty() ? fmt::to_string(position) : spelled);
    const Binding binding = {port, model_name, name,
                             upper(fmt::format("{}_{}_{}", model_name, side.word, name))};
    text += fmt::format("\n/* The {} \"{}\": {} */\nenum {{ {} = {} }};\n", side.word,
                        escaped(port.name), escaped(describe(stored[position])), binding.index,
                        position);
    if (!is_sequence(stored[position].type.container)) text += side.accessor(binding);
  }
  return text;
}

/// Returns the macro that pith/only_kernels.hpp takes.
std::string kernel_list(const Model& model, std::string_view name) {
  static constexpr std::string_view identifiers[] = {
#define PITH_OPERATOR(identifier, ...) #identifier,
#define PITH_CONTROL(...) "",
#include "schema/operators.def"
#undef PITH_CONTROL
#undef PITH_OPERATOR
  };
  std::set<std::string> rows;
  for (const runtime::LoadedModel::Node& node : model.get()->nodes) {
    const std::string_view identifier = identifiers[static_cast<size_t>(node.op)];
    if (identifier.empty()) continue;
    rows.insert(fmt::format(" \\\n  PITH_KERNEL({}, \"{}\")", identifier, name_of(node.op)));
    for (const runtime::Catalog::Entry& entry : runtime::catalog().variants) {
      const bool may_run =
          &entry == node.variant || (node.has_variable_weights && entry.op == node.op);
      if (may_run) rows.insert(fmt::format(" \\\n  PITH_PART({})", entry.name));
    }
  }
  return fmt::format("\n/* For pith/only_kernels.hpp. */\n#define {}_KERNELS{}\n",
                     upper(std::string(name)), fmt::join(rows, ""));
}

std::string loader(std::string_view name) {
  return fmt::format(R"(
/* The file, in the program's read-only data. */
extern const unsigned char {0}_bytes[];
extern const size_t {0}_length;
static inline pith_status {0}_load(const pith_load_options* options, pith_model** model) {{
  return pith_model_load_memory({0}_bytes, {0}_length, options, model);
}}
)",
                     name);
}

}  // namespace

std::string identifier_from(std::string_view text) {
  std::string name;
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

std::string c_header(const Model& model, std::string_view name, bool embedded) {
  return fmt::format(
      R"(/* {notice} */
#ifndef {guard}
#define {guard}

#include <pith/pith.h>

#ifdef __cplusplus
extern "C" {{
#endif
{loader}{inputs}{outputs}{kernels}
#ifdef __cplusplus
}}
#endif

#endif
)",
      "notice"_a = notice, "guard"_a = upper(fmt::format("PITH_MODEL_{}_H", name)),
      "loader"_a = embedded ? loader(name) : "", "inputs"_a = declarations(model, name, inputs),
      "outputs"_a = declarations(model, name, outputs), "kernels"_a = kernel_list(model, name));
}

std::string c_embedding(const std::filesystem::path& file, std::string_view name) {
  // Builds that go by a source's contents do not see what the assembler reads. With the file's
  // checksum in it, the source changes whenever the file does, even after preprocessing.
  const auto mapped = map_file(file);
  std::string checksum;
  for (const std::byte each : mapped->bytes().last(format::checksum_bytes)) {
    checksum += fmt::format("{:02x}", std::to_integer<int>(each));
  }
  return fmt::format(R"(/* {notice} */
#include "{name}.h"

#ifdef __APPLE__
#define SECTION "__TEXT,__const"
#define SYMBOL "_{name}_bytes"
#define HIDDEN ".private_extern "
#else
#define SECTION ".rodata.{name}_bytes,\"a\""
#define SYMBOL "{name}_bytes"
#define HIDDEN ".hidden "
#endif

__asm__(".pushsection " SECTION "\n"
        ".balign {alignment}\n"
        ".globl " SYMBOL "\n"
        HIDDEN SYMBOL "\n"
        SYMBOL ":\n"
        "/* checksum {checksum} */\n"
        ".incbin \"{path}\"\n"
        ".popsection");

const size_t {name}_length = {length};
)",
                     "notice"_a = notice, "name"_a = name, "alignment"_a = format::weight_alignment,
                     "path"_a = escaped(escaped(std::filesystem::absolute(file).string())),
                     "checksum"_a = checksum, "length"_a = mapped->bytes().size());
}

}  // namespace pith
