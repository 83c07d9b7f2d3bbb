#pragma once

#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/error.h"
#include "common/attrs.h"

namespace graphmill {

namespace internal {
struct NodeData;
struct ValueData;
}  // namespace internal

namespace operators {
// Deriving from this brings a class the operators of client/ops/math.h, which no other type sees.
struct Enabled {};
}  // namespace operators

class Index;
class Node;

// Short names for the dtypes.
inline constexpr DType bool_ = DType::kBool;
inline constexpr DType int8 = DType::kInt8;
inline constexpr DType int16 = DType::kInt16;
inline constexpr DType int32 = DType::kInt32;
inline constexpr DType int64 = DType::kInt64;
inline constexpr DType uint8 = DType::kUInt8;
inline constexpr DType uint16 = DType::kUInt16;
inline constexpr DType uint32 = DType::kUInt32;
inline constexpr DType uint64 = DType::kUInt64;
inline constexpr DType float16 = DType::kHalf;
inline constexpr DType bfloat16 = DType::kBFloat16;
inline constexpr DType float32 = DType::kFloat;
inline constexpr DType float64 = DType::kDouble;
inline constexpr DType complex64 = DType::kComplex64;
inline constexpr DType complex128 = DType::kComplex128;
inline constexpr DType string_ = DType::kString;

// What an op gives: a tensor in eager mode, and an output of a node while a graph is being built. Copies are cheap and
// are the same value, and one of a graph keeps its graph alive.
//
// An op without outputs gives, in a graph, a value that has no dtype and stands for its having run: it can be run by a
// session and waited for by ControlDependencies. In eager mode it gives an undefined value.
class Value : public operators::Enabled {
 public:
  Value() = default;
  explicit Value(std::shared_ptr<internal::ValueData> data) : data_(std::move(data)) {}

  bool defined() const { return data_ != nullptr; }
  bool is_eager() const;
  DType dtype() const;

  // In a graph, all that is known before it runs.
  const Shape& shape() const;
  int rank() const { return shape().rank(); }
  int64_t dim(int axis) const;  // A negative axis counts from the back. Shape::kUnknown if it is not known.

  // Adds to what is known of the shape, on the caller's word. EnsureShape() checks it too.
  const Value& SetShape(const Shape& shape) const;

  // The elements of an eager value.
  const Tensor& tensor() const;
  template <class T>
  T item() const {
    return OnlyElement(kDTypeOf<T>).template item<T>();
  }
  explicit operator bool() const { return item<bool>(); }

  // Of a value in a graph.
  Node node() const;
  int port() const;
  std::string name() const;  // "scope/node:0"
  const std::string& node_name() const;
  std::vector<Node> consumers() const;  // Once for each input that takes it.

  // Gives the value's node that name, within the current name scope. Does nothing in eager mode.
  const Value& Named(std::string_view name) const;

  // Slices as NumPy does: see Index.
  Value operator[](const Index& index) const;

  // The operator == compares elements. These tell values apart, for sets and maps.
  const void* id() const { return data_.get(); }
  bool is(const Value& other) const { return data_ == other.data_; }

  // For the library itself. Throws if the value is undefined.
  internal::ValueData& data() const;

 private:
  const Tensor& OnlyElement(DType dtype) const;

  std::shared_ptr<internal::ValueData> data_;
};

using Values = std::vector<Value>;

std::string ToString(const Value& value);
std::ostream& operator<<(std::ostream& out, const Value& value);
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

// A node of a graph. Its changes reach sessions that have run it already, from their next step on. They must not race
// with other uses of the same node.
class Node {
 public:
  explicit Node(std::shared_ptr<internal::NodeData> data) : data_(std::move(data)) {}

  const std::string& name() const;
  const std::string& node_name() const { return name(); }
  const std::string& op() const;
  const std::string& device() const;
  Location location() const;  // The line of the program that made it.

  Values inputs() const;
  Values outputs() const;
  Value output(int port = 0) const;
  std::vector<Node> control_inputs() const;
  std::vector<Node> control_outputs() const;

  // The names of the nodes that it is colocated with, or else its own.
  std::vector<std::string> colocation_groups() const;

  // Defaults included.
  const Attrs& attrs() const;
  template <class T>
  const T& attr(std::string_view attr_name) const {
    const T* value = attrs().Find<T>(attr_name);
    if (value == nullptr) ThrowNoAttr(attr_name);
    return *value;
  }

  // The name under which its gradient rule is looked up: its op's, unless a GradientOverride said otherwise.
  const std::string& gradient_rule() const;

  // That the node has run: see Value.
  operator Value() const;

  void SetDevice(std::string_view device) const;
  // These two throw, and change nothing, if an input or output would get another dtype or an incompatible shape, or if
  // shapes elsewhere rest on the node's value.
  void SetAttr(std::string_view attr_name, AttrValue value) const;
  void UpdateInput(int index, const Value& input) const;
  void AddControlInput(const Value& before) const;
  void ClearControlInputs() const;

  friend bool operator==(const Node& a, const Node& b) { return a.data_ == b.data_; }

  // For the library itself.
  internal::NodeData& data() const { return *data_; }

 private:
  [[noreturn]] void ThrowNoAttr(std::string_view attr_name) const;

  std::shared_ptr<internal::NodeData> data_;
};

// "name = Op(input, ^control)"
std::string ToString(const Node& node);
std::ostream& operator<<(std::ostream& out, const Node& node);

}  // namespace graphmill
