// Comparisons, operations on bits and booleans, and select.
#include <cmath>

#include "runtime_stub/kernels/elementwise/operation.h"

namespace pith::runtime {
namespace {

void comparison_shape(ShapeRule& rule) {
  rule.set_element(0, ElementType::boolean);
  any_shape(rule);
}

void is_nan_shape(ShapeRule& rule) {
  require_real(rule, 0);
  comparison_shape(rule);
}

void bits_shape(ShapeRule& rule) {
  rule.require(!is_real(rule.element(0)), "integers or booleans are needed, not {}",
               {rule.element(0)});
  any_shape(rule);
}

void shift_shape(ShapeRule& rule) {
  require_number(rule, 0);
  bits_shape(rule);
}

constexpr Operation equality = Operation::on_numbers<[](auto a, auto b) { return a == b; }>();
constexpr Operation below = Operation::on_numbers<[](auto a, auto b) { return a < b; }>();
constexpr Operation at_most = Operation::on_numbers<[](auto a, auto b) { return a <= b; }>();
constexpr Operation nan_test = Operation::on_reals<[](auto x) { return std::isnan(x); }>();

template <auto on_bits, auto on_booleans = on_bits>
constexpr Operation bitwise{.i64 = each<uint64_t, on_bits>,
                            .u64 = each<uint64_t, on_bits>,
                            .boolean = each<uint8_t, on_booleans>};

constexpr Operation complement =
    bitwise<[](uint64_t x) { return ~x; }, [](uint8_t x) { return x == 0; }>;
constexpr Operation conjunction = bitwise<[]<class T>(T a, T b) -> T { return a & b; }>;
constexpr Operation disjunction = bitwise<[]<class T>(T a, T b) -> T { return a | b; }>;
constexpr Operation difference = bitwise<[]<class T>(T a, T b) -> T { return a ^ b; }>;

constexpr auto shifted_left = [](uint64_t x, uint64_t count) {
  return count < 64 ? x << count : 0;
};
constexpr auto shifted_right = []<class T>(T x, T count) -> T {
  return static_cast<uint64_t>(count) < 64 ? x >> count : x >> 63 >> 1;
};
constexpr Operation left_shift{.i64 = each<uint64_t, shifted_left>,
                               .u64 = each<uint64_t, shifted_left>};
constexpr Operation right_shift{.i64 = each<int64_t, shifted_right>,
                                .u64 = each<uint64_t, shifted_right>};

void select_shape(ShapeRule& rule) {
  rule.set_element(0, rule.element(1));
  rule.require_element(0, {ElementType::boolean});
  rule.require_same_elements(1);
  broadcast_shape(rule);
}

template <class Word>
void select_words(const Row& row) {
  const int64_t count = row.count;
  const auto* condition = row.operand<uint8_t>(0);
  const Word* if_true = row.operand<Word>(1);
  const Word* if_false = row.operand<Word>(2);
  Word* result = row.results<Word>();
  for (int64_t i = 0; i < count; ++i) {
    const Word a = if_true[i];
    const Word b = if_false[i];
    result[i] = condition[i] != 0 ? a : b;
  }
}

Status run_select(const KernelCall& call) {
  const ElementType type = call.output().element;
  const RowFunction function = size_of(type) == 1   ? select_words<uint8_t>
                               : size_of(type) == 2 ? select_words<uint16_t>
                               : size_of(type) == 4 ? select_words<uint32_t>
                                                    : select_words<uint64_t>;
  return RowMap{function, {type, {ElementType::boolean, type, type}}}.apply(call);
}

}  // namespace

const Kernel kernels::is_nan{is_nan_shape, run_test<nan_test>};
const Kernel kernels::equal{comparison_shape, run_test<equality>};
const Kernel kernels::less{comparison_shape, run_test<below>};
const Kernel kernels::less_equal{comparison_shape, run_test<at_most>};
const Kernel kernels::not_{bits_shape, run_operation<complement>};
const Kernel kernels::and_{bits_shape, run_operation<conjunction>};
const Kernel kernels::or_{bits_shape, run_operation<disjunction>};
const Kernel kernels::xor_{bits_shape, run_operation<difference>};
const Kernel kernels::shift_left{shift_shape, run_operation<left_shift>};
const Kernel kernels::shift_right{shift_shape, run_operation<right_shift>};
const Kernel kernels::select{select_shape, run_select};

}  // namespace pith::runtime
