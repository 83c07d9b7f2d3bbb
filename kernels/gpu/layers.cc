// The primitives of a network's layers, and of their random weights.

#include "kernels/array/strided_copy.h"
#include "kernels/gpu/launch.h"
#include "kernels/gpu/primitives.h"
#include "kernels/nn/convolution.h"

namespace graphmill::kernels::on_gpu {
namespace {

command::Slide SlideOf(const Window& window) {
  const auto axis = [](const WindowAxis& a) {
    return command::Slide::Axis{a.input, a.size, a.stride, a.dilation, a.before, a.output};
  };
  return {window.batch, axis(window.rows), axis(window.columns)};
}

// A convolution in the form that libraries take: padded alike on both sides, and with the filter's outputs first.
class LibraryForm {
 public:
  explicit LibraryForm(const Convolution& convolution) : given_(convolution), window_(convolution.window) {
    // Where the far side needs more padding than the near one, the input itself grows by the difference.
    for (WindowAxis* axis : {&window_.rows, &window_.columns})
      axis->input = std::max(axis->input, axis->span() - 2 * axis->before);
  }

  Tensor NewInput(const Tensor& like) const {
    return {like.dtype(), window_.InputShape(given_.in_channels), like.device()};
  }
  Tensor NewFilter(const Tensor& like) const {
    return {like.dtype(),
            {given_.out_channels, window_.rows.size, window_.columns.size, given_.in_channels / given_.groups},
            like.device()};
  }

  Tensor FromInput(const Tensor& x) const {
    const Shape grown = window_.InputShape(given_.in_channels);
    if (grown == x.shape()) return x;
    Tensor padded = Tensor::Zeros(x.dtype(), grown, x.device());
    kernels::CopyStrided(x, Layout(x.shape()), padded, GivenPart());
    return padded;
  }
  Tensor ToInput(const Tensor& x) const { return Extract(x, GivenPart()); }

  Tensor FromFilter(const Tensor& filter) const {
    return Permuted(filter,
                    {window_.rows.size, window_.columns.size, given_.in_channels / given_.groups, given_.out_channels},
                    {3, 0, 1, 2});
  }
  static Tensor ToFilter(const Tensor& filter) { return Permuted(filter, filter.shape(), {1, 2, 3, 0}); }

  void Run(command::Convolve::Wanted wanted, const Tensor& x, const Tensor& filter, const Tensor& y) const {
    constexpr int64_t kLeastScratchBytes = 1 << 20;
    constexpr int64_t kMostScratchBytes = 1 << 30;
    const Tensor& result = wanted == command::Convolve::kOutput          ? y
                           : wanted == command::Convolve::kInputGradient ? x
                                                                         : filter;
    const int64_t scratch_bytes =
        std::clamp(3 * (x.bytes() + filter.bytes() + y.bytes()), kLeastScratchBytes, kMostScratchBytes);
    Tensor scratch(DType::kUInt8, {scratch_bytes}, result.device());
    Launch launch(result);
    launch.Add(command::Convolve{wanted, SlideOf(window_), given_.in_channels, given_.out_channels, given_.groups,
                                 launch.Lend(x), launch.Lend(filter), launch.Lend(y), scratch.raw(), scratch_bytes},
               result.size());
  }

 private:
  static Tensor Permuted(const Tensor& filter, const Shape& shape, const Ints& order) {
    Layout layout(shape);
    layout.Permute(order);
    return Extract(filter, layout);
  }

  Layout GivenPart() const {
    Layout part(window_.InputShape(given_.in_channels));
    part.Narrow(1, 0, given_.window.rows.input);
    part.Narrow(2, 0, given_.window.columns.input);
    return part;
  }

  const Convolution& given_;
  Window window_;
};

// Either of `x` and `dy` may be undefined.
Tensor Pool(command::Pool::Wanted wanted, const Window& window, const Tensor& x, const Tensor& dy) {
  const Tensor& given = dy.defined() ? dy : x;
  const int64_t channels = given.dim(3);
  Tensor result(given.dtype(), dy.defined() ? window.InputShape(channels) : window.OutputShape(channels),
                given.device());
  Launch launch(result);
  const auto lend = [&](const Tensor& tensor) { return tensor.defined() ? launch.Lend(tensor) : command::Array(); };
  launch.Add(command::Pool{wanted, SlideOf(window), channels, lend(x), lend(dy), lend(result)}, result.size());
  return result;
}

}  // namespace

void Multiply(const MatrixProduct& product, int64_t batches, int64_t a_stride, int64_t b_stride, const Tensor& c) {
  Launch launch(c);
  const auto at = [dtype = launch.Lend(c).dtype_number](const void* data) {
    return command::Array{static_cast<std::byte*>(const_cast<void*>(data)), dtype};
  };
  const auto factor = [&](const MatrixProduct::Factor& f, int64_t batch_stride) {
    return command::Product::Factor{at(f.data), f.stride, f.transposed ? 1 : 0, batch_stride};
  };
  launch.Add(command::Product{factor(product.a, a_stride), factor(product.b, b_stride), at(product.c), batches,
                              product.rows, product.depth, product.columns},
             batches * product.rows * product.columns);
}

Tensor Convolve(const Convolution& convolution, const Tensor& x, const Tensor& filter) {
  const LibraryForm form(convolution);
  Tensor y(x.dtype(), convolution.window.OutputShape(convolution.out_channels), x.device());
  form.Run(command::Convolve::kOutput, form.FromInput(x), form.FromFilter(filter), y);
  return y;
}

Tensor InputGradient(const Convolution& convolution, const Tensor& filter, const Tensor& dy) {
  const LibraryForm form(convolution);
  const Tensor dx = form.NewInput(dy);
  form.Run(command::Convolve::kInputGradient, dx, form.FromFilter(filter), dy);
  return form.ToInput(dx);
}

Tensor FilterGradient(const Convolution& convolution, const Tensor& x, const Tensor& dy) {
  const LibraryForm form(convolution);
  const Tensor gradient = form.NewFilter(x);
  form.Run(command::Convolve::kFilterGradient, form.FromInput(x), gradient, dy);
  return LibraryForm::ToFilter(gradient);
}

Tensor MaxPool(const Window& window, const Tensor& x) { return Pool(command::Pool::kMaximum, window, x, {}); }
Tensor MeanPool(const Window& window, const Tensor& x) { return Pool(command::Pool::kMean, window, x, {}); }
Tensor MaxPoolGradient(const Window& window, const Tensor& x, const Tensor& dy) {
  return Pool(command::Pool::kMaximumGradient, window, x, dy);
}
Tensor SumPoolGradient(const Window& window, const Tensor& dy) {
  return Pool(command::Pool::kSumGradient, window, {}, dy);
}

void Draw(int distribution, const formula::RandomPosition& first, Tensor& y) {
  const int64_t group_size =
      y.dtype() == DType::kDouble ? formula::Group<double>().size() : formula::Group<float>().size();
  Launch launch(y);
  launch.Add(command::Draw{launch.Lend(y), y.size(), distribution, launch.Lend(std::span(&first, 1))},
             CeilDiv(y.size(), group_size));
}

}  // namespace graphmill::kernels::on_gpu
