#pragma once

// Products, convolutions and pooling. An item is one element of the result, and follows the definition. A driver hands
// the first two to its maker's libraries wherever those take them.

#include <limits>

#include "kernels/gpu/commands/array.h"

namespace graphmill::kernels::command {

// c = a * b for each of some batches, whose results follow one another.
struct Product {
  struct Factor {
    template <class T>
    GM_HOST_DEVICE T At(int64_t batch, int64_t row, int64_t column) const {
      return array.Load<T>(batch * batch_stride + (transposed != 0 ? column * stride + row : row * stride + column));
    }

    Array array;
    int64_t stride, transposed, batch_stride;
  };

  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    const Division column = Divide(i, columns);
    const Division row = Divide(column.quotient, rows);
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += a.At<double>(row.quotient, row.remainder, k) * b.At<double>(row.quotient, k, column.remainder);
    }
    c.Store(i, sum);
  }

  Factor a, b;
  Array c;
  int64_t batches, rows, depth, columns;
};

// A window that slides over images, which are laid out as [batch, rows, columns, channels].
struct Slide {
  struct Axis {
    // Where a tap of an output's window falls in the input, or -1 on the padding.
    GM_HOST_DEVICE int64_t Source(int64_t target, int64_t tap) const {
      const int64_t source = target * stride - before + tap * dilation;
      return source >= 0 && source < input ? source : -1;
    }
    // The output whose window has that tap on `source`, or -1.
    GM_HOST_DEVICE int64_t Target(int64_t source, int64_t tap) const {
      const int64_t corner = source + before - tap * dilation;
      return corner >= 0 && corner % stride == 0 && corner / stride < output ? corner / stride : -1;
    }

    int64_t input, size, stride, dilation, before, output;
  };

  // Each calls `visit(tap, pixel)`: for the pixels of the input that one of the output sees, or the other way round.
  // Pixels are numbered on through the batch.
  template <class Visitor>
  GM_HOST_DEVICE void ForEachSource(int64_t target, const Visitor& visit) const {
    Walk</*kForward=*/true>(target, visit);
  }
  template <class Visitor>
  GM_HOST_DEVICE void ForEachTarget(int64_t source, const Visitor& visit) const {
    Walk</*kForward=*/false>(source, visit);
  }

  int64_t batch;
  Axis rows, columns;

 private:
  template <bool kForward, class Visitor>
  GM_HOST_DEVICE void Walk(int64_t pixel, const Visitor& visit) const {
    const Division column = Divide(pixel, kForward ? columns.output : columns.input);
    const Division row = Divide(column.quotient, kForward ? rows.output : rows.input);
    for (int64_t down = 0; down < rows.size; ++down) {
      const int64_t y = kForward ? rows.Source(row.remainder, down) : rows.Target(row.remainder, down);
      for (int64_t across = 0; across < columns.size && y >= 0; ++across) {
        const int64_t x =
            kForward ? columns.Source(column.remainder, across) : columns.Target(column.remainder, across);
        const int64_t line = row.quotient * (kForward ? rows.input : rows.output) + y;
        if (x >= 0) visit(down * columns.size + across, line * (kForward ? columns.input : columns.output) + x);
      }
    }
  }
};

// Finds one of x, the filter and y from the other two; for a gradient, `y` is that of the output. The filter is laid
// out as [out_channels, rows, columns, in_channels / groups].
struct Convolve {
  enum Wanted : int64_t { kOutput, kInputGradient, kFilterGradient };

  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    const int64_t inputs = in_channels / groups;
    const int64_t outputs = out_channels / groups;
    const int64_t taps = slide.rows.size * slide.columns.size;
    const auto x_at = [&](int64_t pixel, int64_t out, int64_t in) {
      return x.Load<double>(pixel * in_channels + out / outputs * inputs + in);
    };
    const auto filter_at = [&](int64_t tap, int64_t out, int64_t in) {
      return filter.Load<double>((out * taps + tap) * inputs + in);
    };
    const auto y_at = [&](int64_t pixel, int64_t out) { return y.Load<double>(pixel * out_channels + out); };
    double sum = 0;
    if (wanted == kOutput) {
      const int64_t out = i % out_channels;
      slide.ForEachSource(i / out_channels, [&](int64_t tap, int64_t pixel) {
        for (int64_t in = 0; in < inputs; ++in) sum += x_at(pixel, out, in) * filter_at(tap, out, in);
      });
    } else if (wanted == kInputGradient) {
      const int64_t first = i % in_channels / inputs * outputs;
      slide.ForEachTarget(i / in_channels, [&](int64_t tap, int64_t pixel) {
        for (int64_t out = first; out < first + outputs; ++out)
          sum += y_at(pixel, out) * filter_at(tap, out, i % inputs);
      });
    } else {
      const int64_t out = i / inputs / taps;
      const int64_t tap = i / inputs % taps;
      for (int64_t line = 0; line < slide.batch * slide.rows.output; ++line) {
        const int64_t row = slide.rows.Source(line % slide.rows.output, tap / slide.columns.size);
        for (int64_t across = 0; across < slide.columns.output && row >= 0; ++across) {
          const int64_t column = slide.columns.Source(across, tap % slide.columns.size);
          const int64_t pixel = (line / slide.rows.output * slide.rows.input + row) * slide.columns.input + column;
          if (column >= 0) sum += x_at(pixel, out, i % inputs) * y_at(line * slide.columns.output + across, out);
        }
      }
    }
    (wanted == kOutput ? y : wanted == kInputGradient ? x : filter).Store(i, sum);
  }

  Wanted wanted;
  Slide slide;
  int64_t in_channels, out_channels, groups;
  Array x, filter, y;
  std::byte* scratch;
  int64_t scratch_bytes;
};

// The meanings are those of NnLoopTable.
struct Pool {
  enum Wanted : int64_t { kMaximum, kMean, kMaximumGradient, kSumGradient };

  template <class T>
  GM_HOST_DEVICE void Item(int64_t i) const {
    const Division place = Divide(i, channels);
    const auto at = [&](const Array& images, int64_t pixel) {
      return images.Load<T>(pixel * channels + place.remainder);
    };
    T total = wanted == kMaximum ? std::numeric_limits<T>::lowest() : 0;
    if (wanted == kMaximum || wanted == kMean) {
      T count = 0;
      slide.ForEachSource(place.quotient, [&](int64_t /*tap*/, int64_t pixel) {
        total = wanted == kMean ? total + at(x, pixel) : formula::AtLeast()(total, at(x, pixel));
        ++count;
      });
      return result.Store(i, wanted == kMean ? total / count : total);
    }
    slide.ForEachTarget(place.quotient, [&](int64_t /*tap*/, int64_t target) {
      int64_t winner = wanted == kSumGradient ? place.quotient : -1;
      if (winner < 0) {
        slide.ForEachSource(target, [&](int64_t /*tap*/, int64_t pixel) {
          if (winner < 0 || at(x, pixel) > at(x, winner)) winner = pixel;
        });
      }
      if (winner == place.quotient) total += at(dy, target);
    });
    result.Store(i, total);
  }

  Wanted wanted;
  Slide slide;
  int64_t channels;
  Array x, dy, result;
};

}  // namespace graphmill::kernels::command
