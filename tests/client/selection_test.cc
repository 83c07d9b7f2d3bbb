// The wrappers that no gradient case reaches.

#include "client/ops.h"
#include "tests/client/modes.h"

namespace graphmill::test {
namespace {

using Selecting = InBothModes;
GM_IN_BOTH_MODES(Selecting);

TEST_P(Selecting, FindsElementsByValue) {
  const Value row = Reshape({1.0F, 2.0F, 2.0F}, {1, 3});
  EXPECT_THAT(Evaluate(ArgWhere({0, 7})), IsTensor(Tensor::Of<int64_t>({1, 1}, {1})));
  EXPECT_THAT(Evaluate(InTopK(row, {0}, 2)), IsTensor(Vector({false})));
  EXPECT_THAT(Evaluate(UpperBound(row, row) - LowerBound(row, row)), IsTensor(Tensor::Of({1, 3}, {1, 2, 2})));
  EXPECT_THAT(Evaluate(Bucketize({1, 5}, {2, 3})), IsTensor(Vector({0, 2})));
  EXPECT_THAT(Evaluate(OneHot(1, 2)), IsTensor(Vector({0.0F, 1.0F})));
}

TEST_P(Selecting, ScattersIntoVariables) {
  using Scatter = Value (*)(const Variable&, const Operand&, const Operand&);
  const std::pair<Scatter, float> cases[] = {{ScatterSub, 4},   {ScatterMul, 12}, {ScatterDiv, 3},
                                             {ScatterMin, 2},   {ScatterMax, 6},  {ScatterNdUpdate, 2},
                                             {ScatterNdAdd, 8}, {ScatterNdSub, 4}};
  for (const auto& [scatter, expected] : cases) {
    const Variable v({1.0F, 6.0F});
    Evaluate(scatter(v, {1}, {2}));
    EXPECT_THAT(Evaluate(v.Read()), IsTensor(Vector({1.0F, expected})));
  }
}

}  // namespace
}  // namespace graphmill::test
