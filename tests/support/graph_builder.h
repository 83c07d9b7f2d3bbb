#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/attrs.h"
#include "protos/graph.pb.h"

namespace graphmill::test {

// An output of a node that a GraphBuilder has added.
struct Out {
  std::string node;
  std::string tensor;  // As an input of the same graph or function spells it.
  DType dtype = DType::kInvalid;
};

using Outs = std::vector<Out>;

inline Out After(const Out& out) { return {out.node, "^" + out.node}; }

inline std::string OnTask(int index) { return Cat("/job:worker/task:", index); }

// Writes GraphDefs as a TensorFlow client would, inferring the attributes that follow from the inputs.
class GraphBuilder {
 public:
  using Body = std::function<Outs(const Outs&)>;

  // TensorFlow 1's Switch and Merge, or the functional If and While.
  enum class Form { kDataflow, kFunctional };

  // Gives the device of each new node.
  std::function<std::string()> device = [] { return ""; };
  void On(const std::string& name) {
    device = [name] { return name; };
  }

  // Adds one node with a chosen name or colocation: g.Named("sum").Op(...).
  class Next {
   public:
    Next(GraphBuilder& builder, std::string name, std::string colocation)
        : builder_(builder), name_(std::move(name)), colocation_(std::move(colocation)) {}

    Outs Ops(const std::string& op, const Outs& inputs, Attrs attrs = {}) {
      return Arm().Ops(op, inputs, std::move(attrs));
    }
    Out Op(const std::string& op, const Outs& inputs, Attrs attrs = {}) { return Ops(op, inputs, std::move(attrs))[0]; }
    template <class T>
    Out Constant(T value) {
      return Arm().Constant(std::move(value));
    }
    Out Placeholder(DType dtype) { return Arm().Placeholder(dtype); }
    Outs Call(const Outs& arguments, const Body& body) { return Arm().Call(arguments, body); }

   private:
    // Only now, when the arguments have made their own nodes.
    GraphBuilder& Arm() {
      builder_.next_name_ = name_;
      builder_.next_colocation_ = colocation_;
      return builder_;
    }

    GraphBuilder& builder_;
    std::string name_;
    std::string colocation_;
  };
  Next Named(std::string name) { return {*this, std::move(name), ""}; }
  Next With(const Out& colocated) { return {*this, "", colocated.node}; }

  // `inputs` may end with some After(). A node without outputs gives one Out all the same, for its name.
  Outs Ops(const std::string& op, const Outs& inputs, Attrs attrs = {});
  Out Op(const std::string& op, const Outs& inputs, Attrs attrs = {}) { return Ops(op, inputs, std::move(attrs))[0]; }

  Out Constant(const Tensor& value) { return Op("Const", {}, {{"value", value}, {"dtype", value.dtype()}}); }
  template <class T>
  Out Constant(T scalar) {
    return Constant(Tensor::Scalar(std::move(scalar)));
  }
  Out Placeholder(DType dtype) { return Op("Placeholder", {}, {{"dtype", dtype}}); }
  Out Variable(const std::string& name, DType dtype, const std::string& container = "");

  // Bodies may use only their arguments.
  Outs Call(const Outs& arguments, const Body& body);
  Outs Cond(Form form, const Out& predicate, const Outs& arguments, const Body& if_true, const Body& if_false);
  // Both bodies take the variables and then the invariants. `step` gives the variables' next values.
  Outs While(Form form, const Outs& variables, const Outs& invariants, const Body& test, const Body& step);

  // Adds a function to the library.
  FunctionName Function(const Outs& arguments, const Body& body, std::vector<DType>* result_types = nullptr);

  tensorflow::GraphDef& graph() { return graph_; }
  // The latest node of the graph or function that is being built.
  tensorflow::NodeDef& last_node() { return *nodes_->rbegin(); }

 private:
  Outs WithPivot(const Out& pivot, const Body& body, const Outs& arguments);
  Outs DataflowWhile(const Outs& variables, const Outs& invariants, const Body& test, const Body& step);

  tensorflow::GraphDef graph_;
  google::protobuf::RepeatedPtrField<tensorflow::NodeDef>* nodes_ = graph_.mutable_node();
  Out pivot_;  // What a node without inputs waits for, inside a dataflow loop or branch.
  std::string next_name_;
  std::string next_colocation_;
  int serial_ = 0;
};

}  // namespace graphmill::test
