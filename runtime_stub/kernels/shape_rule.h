// What a primitive's shape rule is written against. One rule serves the device, where every size is
// a number, and the optimizer, where sizes may be symbols and even ranks unknown.
//
// So a rule never branches on a size: it uses `require`, `select`, `min` and `max`. It settles
// element types before it asks for a shape, because where the optimizer cannot answer, the rule is
// stopped: later answers are empty, later requirements are ignored, and results get no rank.
// A rule is also the kernel's only guard against a damaged file, so it checks every type, rank,
// size and attribute that the kernel relies on, and must not index past a list it was given.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>

#include "runtime_stub/base/size.h"
#include "runtime_stub/base/tensor.h"
#include "schema/attributes.h"

namespace pith::runtime {

class ShapeRule {
 public:
  /// Fills the `{}` of a message. Nothing is formatted unless a requirement fails.
  class Argument {
   public:
    Argument(Size size) : size_(size) {}
    Argument(int64_t number) : size_(number) {}
    Argument(const Sizes& sizes) : sizes_(&sizes) {}
    Argument(ElementType element) : element_(element) {}
    std::string to_string() const;

   private:
    Size size_;
    const Sizes* sizes_ = nullptr;
    std::optional<ElementType> element_;
  };

  const Attributes& attributes() const { return attributes_; }
  virtual size_t operand_count() const = 0;
  /// Whether an optional operand is present. The others always are.
  virtual bool has(size_t operand) const = 0;
  virtual ElementType element(size_t operand) const = 0;

  /// Every result has the first operand's element type until this says otherwise.
  virtual void set_element(size_t result, ElementType element) = 0;

  /// Serves rules that know their result's rank even without an operand's.
  bool has_rank(size_t operand);
  /// Stops the rule where the rank is unknown.
  Sizes shape(size_t operand);
  /// Requires this rank, and always returns that many sizes.
  Sizes shape(size_t operand, size_t rank);
  /// Returns the elements of a size operand (`#` in the table), of any rank and integer type. Stops
  /// the rule where even their number is unknown.
  Sizes integers(size_t operand);
  /// Returns a size that only the data will tell. On the device, a dynamic kernel sets it.
  virtual Size unknown() = 0;

  void set_shape(size_t result, const Sizes& shape);

  /// Returns whether the rule may go on: it is not stopped, and the condition does not surely fail.
  bool require(Condition condition, const char* message,
               std::initializer_list<Argument> arguments = {});
  bool running() const { return state_ == State::running; }

  // Requirements that many rules share.

  bool require_element(size_t operand, std::initializer_list<ElementType> allowed);
  /// Compares the operands from `first` on that are present.
  bool require_same_elements(size_t first = 0);
  /// Returns an axis counted from the front, if it is one of `rank`.
  std::optional<size_t> axis(int64_t axis, size_t rank);
  /// Returns a size operand's axes, distinct and counted from the front. A rule must branch on
  /// them, so it is stopped unless all are known.
  std::optional<Shape> axes(size_t operand, size_t rank);
  /// Requires that two sizes are equal, and returns the one that says more.
  Size same(Size a, Size b, const char* what);
  /// Requires that two shapes broadcast, and returns the result.
  Sizes broadcast(const Sizes& a, const Sizes& b);

  bool failed() const { return state_ == State::failed; }
  const std::string& failure() const { return failure_; }

 protected:
  explicit ShapeRule(const Attributes& attributes) : attributes_(attributes) {}
  ~ShapeRule() = default;

  /// Returns false where the rank is unknown.
  virtual bool find_shape(size_t operand, Sizes& shape) = 0;
  /// The operand must hold `count` integers, and they must fit.
  virtual void read_integers(size_t operand, size_t count, Sizes& integers) = 0;
  virtual void store_shape(size_t result, const Sizes& shape) = 0;
  /// These two are told of the requirements that only a run will decide.
  virtual void await(Condition) {}
  virtual void await_broadcast(Size, Size) {}

 private:
  enum class State : uint8_t { running, stopped, failed };

  void stop();

  const Attributes& attributes_;
  State state_ = State::running;
  std::string failure_;
};

}  // namespace pith::runtime
