#include <cstring>
#include <numeric>
#include <random>

#include "kernels/array/indexed_copy.h"
#include "kernels/array/join.h"
#include "kernels/array/strided_copy.h"
#include "tests/support/matchers.h"

// The copy loops against the plainest ones that could do their job, for every size of element and for sizes on both
// sides of a vector, a tile and the point where threads join in.

namespace graphmill::test {
namespace {

using kernels::Layout;

constexpr DType kOneOfEachSize[] = {DType::kUInt8, DType::kInt16,      DType::kInt32,
                                    DType::kInt64, DType::kComplex128, DType::kString};

class Copies : public testing::Test {
 protected:
  int64_t Between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }

  Tensor RandomTensor(DType dtype, const Shape& shape) {
    Tensor tensor(dtype, shape);
    if (IsPlain(dtype)) {
      std::generate_n(reinterpret_cast<uint8_t*>(tensor.raw()), tensor.bytes(), std::ref(random_));
    } else {
      for (std::string& text : tensor.elements<std::string>()) text = Cat(random_());
    }
    return tensor;
  }

  Shape RandomShape() {
    Shape shape(Ints(Between(1, 5)));
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = Between(1, 4);
    for (int longer = 0; longer < 2; ++longer) shape[Between(0, shape.rank() - 1)] = Between(0, 1 << Between(2, 6));
    return shape;
  }

  void EditAtRandom(Layout& layout, bool may_repeat) {
    const int axis = Between(0, layout.rank() - 1);
    const int64_t edit = Between(0, may_repeat ? 3 : 2);
    if (edit == 0) {
      layout.Reverse(axis);
    } else if (edit == 1) {
      const int64_t begin = Between(0, layout.shape[axis] / 2);
      const int64_t step = Between(1, 2);
      layout.Narrow(axis, begin, (layout.shape[axis] - begin) / step, step);
    } else if (edit == 2) {
      Ints order(layout.rank());
      std::iota(order.begin(), order.end(), 0);
      std::shuffle(order.begin(), order.end(), random_);
      layout.Permute(order);
    } else {
      layout.Repeat(axis + Between(0, 1), Between(1, 18));
    }
  }

  std::minstd_rand random_{1};
};

// Whether `count` elements of `a` from `i` on are those of `b` from `j` on.
bool SameRun(const Tensor& a, int64_t i, const Tensor& b, int64_t j, int64_t count = 1) {
  if (!IsPlain(a.dtype())) {
    return std::equal(a.data<std::string>() + i, a.data<std::string>() + i + count, b.data<std::string>() + j);
  }
  const int bytes = SizeOf(a.dtype());
  return std::memcmp(a.raw() + i * bytes, b.raw() + j * bytes, count * bytes) == 0;
}

// Whether `dense` holds, in order, the elements of `tensor` that `layout` chooses.
bool Holds(const Tensor& dense, const Tensor& tensor, const Layout& layout) {
  if (dense.shape() != layout.shape) return false;
  const int64_t* sizes = layout.shape.dims().data();
  const int64_t* strides = layout.strides.data();
  const int rank = layout.rank();
  for (int64_t i = 0; i < dense.size(); ++i) {
    int64_t offset = layout.offset;
    for (int64_t axis = rank - 1, rest = i; axis >= 0; rest /= sizes[axis--])
      offset += rest % sizes[axis] * strides[axis];
    if (!SameRun(dense, i, tensor, offset)) return false;
  }
  return true;
}

TEST_F(Copies, ReadAnyLayout) {
  for (int round = 0; round < 1500; ++round) {
    const Tensor from = RandomTensor(kOneOfEachSize[round % 6], RandomShape());
    Layout layout(from.shape());
    for (int edits = Between(1, 2); edits > 0; --edits) EditAtRandom(layout, /*may_repeat=*/true);
    ASSERT_TRUE(Holds(kernels::Extract(from, layout), from, layout)) << "in round " << round;
  }
}

TEST_F(Copies, WriteAnyLayoutAndNothingElse) {
  for (int round = 0; round < 600; ++round) {
    const Tensor before = RandomTensor(kOneOfEachSize[round % 6], RandomShape());
    Layout layout(before.shape());
    for (int edits = Between(1, 3); edits > 0; --edits) EditAtRandom(layout, /*may_repeat=*/false);
    const Tensor value = RandomTensor(before.dtype(), layout.shape);
    Tensor to = before.Clone();
    Must(kernels::CopyBroadcast(value, to, layout));
    ASSERT_TRUE(Holds(value, to, layout)) << "in round " << round;
    Must(kernels::CopyBroadcast(kernels::Extract(before, layout), to, layout));
    ASSERT_TRUE(SameRun(to, 0, before, 0, to.size())) << "in round " << round;
  }
}

TEST_F(Copies, TransposeTilesWithRaggedEdges) {
  const std::pair<DType, Shape> cases[] = {{DType::kUInt8, {2, 130, 67}},     {DType::kInt16, {2, 9, 300}},
                                           {DType::kInt32, {3, 301, 35}},     {DType::kInt64, {1, 1031, 259}},
                                           {DType::kInt64, {1, 1024, 2051}},  {DType::kInt64, {1, 5, 60001}},
                                           {DType::kComplex128, {17, 90, 91}}};
  for (const auto& [dtype, shape] : cases) {
    const Tensor from = RandomTensor(dtype, shape);
    Layout layout(shape);
    layout.Permute(Ints{2, 0, 1});
    EXPECT_TRUE(Holds(kernels::Extract(from, layout), from, layout)) << ToString(shape);
  }
}

TEST_F(Copies, JoinAndSplitColumnsOfAnyWidth) {
  const std::pair<int64_t, Ints> cases[] = {
      {1, {3, 0, 1}}, {5, {1, 2, 9}}, {3000, {1, 4, 3}}, {2, {50001, 7, 90001}}, {700, {300, 1, 77}}};
  for (const DType dtype : {DType::kUInt8, DType::kInt64, DType::kString}) {
    for (const auto& [rows, widths] : cases) {
      const int64_t width = widths[0] + widths[1] + widths[2];
      const Tensor whole = RandomTensor(dtype, {rows, width});
      std::vector<Tensor> parts;
      for (const int64_t part_width : widths) parts.emplace_back(dtype, Shape{rows, part_width});
      const auto part = [&](int64_t i) -> Tensor& { return parts[i]; };
      kernels::SplitColumns(whole, rows, 3, part);
      for (int64_t row = 0; row < rows; ++row) {
        ASSERT_TRUE(SameRun(parts[2], row * widths[2], whole, (row + 1) * width - widths[2], widths[2]));
      }
      Tensor joined = Tensor::Zeros(dtype, whole.shape());
      kernels::JoinColumns(3, part, rows, joined);
      EXPECT_TRUE(SameRun(joined, 0, whole, 0, whole.size())) << ToString(whole.shape());
    }
  }
}

TEST_F(Copies, GatherRowsOfAnyWidthInBatches) {
  constexpr int64_t kBatches = 3, kSlabs = 2, kRows = 7;
  for (const DType dtype : kOneOfEachSize) {
    for (const int64_t width : {1, 2, 3, 16}) {
      const int64_t count = width == 1 ? 10001 : 5;
      const Tensor params = RandomTensor(dtype, {kBatches, kSlabs, kRows, width});
      Tensor indices(DType::kInt16, {kBatches, count});
      for (int16_t& index : indices.elements<int16_t>()) index = Between(0, kRows - 1);
      const Tensor result = Must(kernels::Gather(params, indices, 2, 1));
      for (int64_t i = 0; i < kBatches * kSlabs * count; ++i) {
        const int64_t slab = i / count;
        const int64_t row = indices.data<int16_t>()[slab / kSlabs * count + i % count];
        ASSERT_TRUE(SameRun(result, i * width, params, (slab * kRows + row) * width, width));
      }
    }
  }
}

TEST(Join, UndefinedItemsStandForZeros) {
  const Tensor items[] = {Vector({1, 2}), Tensor()};
  EXPECT_THAT(Must(kernels::Stack(DType::kInt32, {2}, items)), IsTensor(Tensor::Of({2, 2}, {1, 2, 0, 0})));
  EXPECT_THAT(Must(kernels::Concatenate(DType::kInt32, {}, items, Ints{2, 1})), IsTensor(Vector({1, 2, 0})));
}

TEST(Join, RefusesItemsThatDoNotFit) {
  const Tensor items[] = {Vector({1, 2})};
  EXPECT_THAT(kernels::Stack(DType::kInt32, {3}, items), IsInvalid("rather than int32 of shape [3]"));
  EXPECT_THAT(kernels::Stack(DType::kFloat, {2}, items), IsInvalid("rather than float"));
  EXPECT_THAT(kernels::Stack(DType::kInt32, {Shape::kUnknown}, items), IsInvalid("unknown shape"));
  EXPECT_THAT(kernels::Concatenate(DType::kInt32, {}, items, Ints{-1}), IsInvalid("length -1"));
}

}  // namespace
}  // namespace graphmill::test
