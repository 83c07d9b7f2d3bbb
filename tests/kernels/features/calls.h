#pragma once

#include <variant>

#include "tests/support/op_runner.h"

namespace graphmill::test {

inline Tensor Text(std::string text) { return Scalar(std::move(text)); }
inline Tensor Texts(std::initializer_list<std::string> texts) { return Vector(texts); }
inline Tensor Longs(std::initializer_list<int64_t> values) { return Vector(values); }
// The indices of a sparse matrix.
inline Tensor Pairs(std::initializer_list<int64_t> values) { return Tensor::Of({std::ssize(values) / 2, 2}, values); }

// The phrase of an INVALID_ARGUMENT error.
struct Refused {
  const char* phrase;
};

struct OpCall {
  const char* op;
  std::vector<Tensor> inputs;
  std::variant<std::vector<Tensor>, Refused> outcome;
  Attrs attrs;
};

template <class... Tensors>
std::vector<Tensor> Gives(Tensors... outputs) {
  return {outputs...};
}

inline void ExpectOutputs(const OpRunner::Result& result, const std::vector<Tensor>& expected) {
  ASSERT_TRUE(result.ok()) << result.status();
  ASSERT_EQ(result->size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_THAT(result->at(i), IsTensor(expected[i])) << "output " << i;
}

inline void ExpectOutcomes(std::initializer_list<OpCall> calls) {
  for (const OpCall& call : calls) {
    SCOPED_TRACE(Cat("Call ", &call - calls.begin(), ", of ", call.op));
    const OpRunner::Result result = OpRunner().Run(call.op, call.inputs, call.attrs);
    if (const auto* refused = std::get_if<Refused>(&call.outcome)) {
      EXPECT_THAT(result, IsInvalid(refused->phrase));
    } else {
      ExpectOutputs(result, std::get<0>(call.outcome));
    }
  }
}

}  // namespace graphmill::test
