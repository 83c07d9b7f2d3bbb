#include <cmath>

#include "common/parallel.h"
#include "kernels/array/arguments.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/math/elementwise.h"
#include "kernels/nn/nn_ops.h"
#include "kernels/registry.h"

namespace graphmill::kernels {
namespace {

constexpr int kHeight = 1;
constexpr int kWidth = 2;
constexpr int kChannels = 3;

StatusOr<Shape> ResizedShape(const ShapeContext& c) {
  if (c.attr<bool>("align_corners") && c.attr<bool>("half_pixel_centers")) {
    return InvalidArgument("If half_pixel_centers is true, align_corners must be false");
  }
  GM_ASSIGN_OR_RETURN(Shape shape, WithRank(c.shape(0), 4, "images"));
  if (!c.shape(1).CompatibleWith({2})) return InvalidArgument("size must have two elements, not shape ", c.shape(1));
  if (std::ranges::count(shape.dims().subspan(kHeight), 0) > 0) {
    return InvalidArgument("An image must have pixels and channels, but the shape is ", shape);
  }
  const std::optional<Ints> size = c.known_ints(1);
  if (size && std::ranges::min(*size) <= 0) return InvalidArgument("size must be positive, not ", Join(*size, " by "));
  shape[kHeight] = size ? (*size)[0] : Shape::kUnknown;
  shape[kWidth] = size ? (*size)[1] : Shape::kUnknown;
  return shape;
}

// Where each position of the output lies along an axis of the input. In float, so that ties fall as TensorFlow's do.
class Sampling {
 public:
  Sampling(const KernelContext& c, int axis)
      : last_(c.input(0).dim(axis) - 1),
        count_(c.output_shape(0)[axis]),
        corners_(c.attr<bool>("align_corners")),
        half_(c.attr<bool>("half_pixel_centers") ? 0.5f : 0.0f),
        scale_(corners_ && count_ > 1 ? static_cast<float>(last_) / static_cast<float>(count_ - 1)
                                      : static_cast<float>(last_ + 1) / static_cast<float>(count_)) {}

  struct Between {
    int64_t low;
    int64_t high;
    float fraction;
  };

  Between Around(int64_t i) const {
    const float at = Scaled(i) - half_;
    return {Clamped(std::floor(at)), Clamped(std::ceil(at)), at - std::floor(at)};
  }

  Tensor Nearest() const {
    Tensor positions(DType::kInt64, {count_});
    for (int64_t i = 0; i < count_; ++i) {
      positions.data<int64_t>()[i] = Clamped(corners_ ? std::round(Scaled(i)) : std::floor(Scaled(i)));
    }
    return positions;
  }

 private:
  float Scaled(int64_t i) const { return (static_cast<float>(i) + half_) * scale_; }
  int64_t Clamped(float position) const { return std::clamp<int64_t>(static_cast<int64_t>(position), 0, last_); }

  int64_t last_;
  int64_t count_;
  bool corners_;
  float half_;
  float scale_;
};

Status ResizeNearest(KernelContext& c) {
  if (c.input(0).size() == 0) return SetOutput(c, 0, c.output(0));
  GM_ASSIGN_OR_RETURN(const Tensor wider, Gather(c.input(0), Sampling(c, kWidth).Nearest(), kWidth));
  return SetOutput(c, 0, Gather(wider, Sampling(c, kHeight).Nearest(), kHeight));
}

Status ResizeBilinear(KernelContext& c) {
  const Tensor images = CastTo(DType::kFloat, c.input(0));
  Tensor& output = c.output(0);
  if (output.size() == 0) return OkStatus();
  const Sampling down(c, kHeight);
  const Sampling across(c, kWidth);
  std::vector<Sampling::Between> columns(output.dim(kWidth));
  for (int64_t x = 0; x < std::ssize(columns); ++x) columns[x] = across.Around(x);
  const int64_t height = output.dim(kHeight);
  const int64_t channels = output.dim(kChannels);
  const int64_t row_size = output.dim(kWidth) * channels;
  const auto mix = [](float a, float b, float fraction) { return a + (b - a) * fraction; };
  ParallelFor(output.dim(0) * height, static_cast<double>(row_size), [&](int64_t row, int64_t end) {
    for (float* out = output.data<float>() + row * row_size; row < end; ++row) {
      const auto source = [&](int64_t y) {
        return images.data<float>() + (row / height * images.dim(kHeight) + y) * images.dim(kWidth) * channels;
      };
      const Sampling::Between y = down.Around(row % height);
      const float* top = source(y.low);
      const float* bottom = source(y.high);
      for (const Sampling::Between& x : columns) {
        for (int64_t k = 0, left = x.low * channels, right = x.high * channels; k < channels; ++k) {
          *out++ = mix(mix(top[left + k], top[right + k], x.fraction),
                       mix(bottom[left + k], bottom[right + k], x.fraction), y.fraction);
        }
      }
    }
  });
  return OkStatus();
}

}  // namespace

void AddResizeOps(OpRegistry& ops) {
  constexpr char kTakes[] =
      "<T: real, align_corners: bool = false, half_pixel_centers: bool = false>(images: T, size: int32)";
  ops.Add(Cat("ResizeBilinear", kTakes, " -> (resized_images: float)")).Shape(ResizedShape).Kernel(ResizeBilinear);
  ops.Add(Cat("ResizeNearestNeighbor", kTakes, " -> (resized_images: T)")).Shape(ResizedShape).Kernel(ResizeNearest);
}

}  // namespace graphmill::kernels
