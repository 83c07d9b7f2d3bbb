#include "kernels/features/table.h"

#include <cstring>
#include <mutex>

#include "common/parallel.h"
#include "common/tensor_text.h"
#include "common/turn.h"
#include "kernels/array/element.h"
#include "kernels/array/indexed_copy.h"
#include "kernels/state/storage.h"

namespace graphmill::kernels {
namespace {

// Calls `visit(index, keys)` with the index that holds keys of this dtype, and a span of them.
template <class Contents, class Visitor>
void WithIndex(Contents& contents, const Tensor& keys, Visitor visit) {
  if (keys.dtype() == DType::kString) return visit(contents.by_text, keys.elements<std::string>());
  if (keys.dtype() == DType::kInt64) return visit(contents.by_number, keys.elements<int64_t>());
  const Ints widened = ToInts(keys);
  visit(contents.by_number, std::span<const int64_t>(widened));
}

// Other steps should not wait for this thread while it goes through many keys.
void BeforeWorkOn(const Tensor& keys) {
  constexpr int64_t kManyKeys = 4096;
  if (keys.size() >= kManyKeys) BeforeSlowWork();
}

// Copies a value of `width` elements from each of `sources` to consecutive places.
template <class T>
void CopyValues(std::span<const std::byte* const> sources, int64_t width, std::byte* to) {
  for (const std::byte* from : sources) {
    width == 1 ? CopyRun<T>(from, to) : CopyRun<T>(from, to, width);
    to += width * sizeof(T);
  }
}

bool SameElement(const Tensor& a, int64_t i, const Tensor& b, int64_t j) {
  if (a.dtype() == DType::kString) return a.data<std::string>()[i] == b.data<std::string>()[j];
  const int bytes = SizeOf(a.dtype());
  return std::memcmp(a.raw() + i * bytes, b.raw() + j * bytes, bytes) == 0;
}

}  // namespace

int64_t Table::size() const {
  const std::shared_lock lock(mutex_);
  return contents_.size();
}

StatusOr<Tensor> Table::Find(const Tensor& keys, const Tensor& fallback) const {
  GM_RETURN_IF_ERROR(CheckKeys(keys));
  const Shape& value_shape = options_.value_shape;
  const Shape shape = keys.shape().Appending(value_shape);
  GM_RETURN_IF_ERROR(shape.Check());
  if (fallback.dtype() != options_.value_dtype || (fallback.shape() != value_shape && fallback.shape() != shape)) {
    return InvalidArgument("Expected shape ", value_shape, " or ", shape, " of ", options_.value_dtype,
                           " for default value, got ", fallback.shape(), " of ", fallback.dtype());
  }
  const int64_t width = value_shape.num_elements();
  Tensor values(options_.value_dtype, shape);
  const int64_t value_bytes = values.bytes() / std::max<int64_t>(keys.size(), 1);
  // TensorFlow's immutable tables take only the first of several defaults.
  const int64_t fallback_step = options_.is_mutable && fallback.shape() == shape ? value_bytes : 0;
  const auto copy =
      VisitElement(options_.value_dtype, SizeOf(options_.value_dtype), []<class T>() { return &CopyValues<T>; });
  const double nanos_each = (keys.dtype() == DType::kString ? 15 : 4) + value_bytes * kNanosPerByte;

  const std::shared_lock lock(mutex_);
  if (!options_.is_mutable && contents_.size() == 0) return FailedPrecondition("Table not initialized.");
  const std::byte* rows = contents_.rows.defined() ? contents_.rows.raw() : nullptr;
  const std::byte* fallbacks = fallback.raw();
  WithIndex(contents_, keys, [&](const auto& index, auto wanted) {
    ParallelFor(keys.size(), nanos_each, [=, &index, &values](int64_t begin, int64_t end) {
      constexpr int64_t kTile = 256;
      for (const std::byte* sources[kTile]; begin < end; begin += kTile) {
        const int64_t count = std::min(kTile, end - begin);
        for (int64_t i = 0; i < count; ++i) {
          const auto entry = index.find(wanted[begin + i]);
          sources[i] =
              entry != index.end() ? rows + entry->second * value_bytes : fallbacks + (begin + i) * fallback_step;
        }
        copy(std::span(sources, count), width, values.raw() + begin * value_bytes);
      }
    });
  });
  return values;
}

Status Table::Insert(const Tensor& keys, const Tensor& values) {
  GM_RETURN_IF_ERROR(CheckEntries(keys, values));
  GM_RETURN_IF_ERROR(CheckMutable("Insert"));
  BeforeWorkOn(keys);
  const std::lock_guard lock(mutex_);
  Add(contents_, keys, values);
  return OkStatus();
}

Status Table::Remove(const Tensor& keys) {
  GM_RETURN_IF_ERROR(CheckKeys(keys));
  GM_RETURN_IF_ERROR(CheckMutable("Remove"));
  BeforeWorkOn(keys);
  const std::lock_guard lock(mutex_);
  WithIndex(contents_, keys, [&](auto& index, auto unwanted) {
    for (const auto& key : unwanted) {
      const auto entry = index.find(key);
      if (entry == index.end()) continue;
      contents_.free_rows.push_back(entry->second);
      index.erase(entry);
    }
  });
  return OkStatus();
}

Status Table::Import(const Tensor& keys, const Tensor& values) {
  GM_RETURN_IF_ERROR(CheckEntries(keys, values));
  const bool once = !options_.is_mutable;
  if (once && keys.size() == 0) return InvalidArgument("keys and values cannot be empty tensors.");
  if (const int64_t held = size(); once && held > 0) {
    return held == keys.size() ? OkStatus() : FailedPrecondition("Table was already initialized with different data.");
  }
  BeforeWorkOn(keys);
  Contents contents;
  WithIndex(contents, keys, [](auto& index, auto added) { index.reserve(added.size()); });
  const Tensor rows = Add(contents, keys, values);
  for (int64_t i = 0; once && contents.size() < keys.size() && i < keys.size(); ++i) {
    const int64_t row = rows.data<int64_t>()[i];
    if (SameElement(values, i, contents.rows, row)) continue;
    return FailedPrecondition("HashTable has different value for same key. Key ", ElementText(keys, i), " has ",
                              ElementText(values, i), " and trying to add value ", ElementText(contents.rows, row));
  }
  const std::lock_guard lock(mutex_);
  if (!once || contents_.size() == 0) std::swap(contents_, contents);
  return OkStatus();
}

StatusOr<std::pair<Tensor, Tensor>> Table::Export() const {
  const std::shared_lock lock(mutex_);
  if (!options_.is_mutable && contents_.size() == 0) return Aborted("HashTable is not initialized.");
  Tensor keys(options_.key_dtype, {contents_.size()});
  if (keys.size() == 0) return std::pair(keys, Tensor(options_.value_dtype, options_.value_shape.Inserting(0, 0)));
  BeforeWorkOn(keys);

  // Entries leave in the order of their rows, since that of an index differs from process to process.
  std::vector<int64_t> places(contents_.rows_used());
  for (const int64_t row : contents_.free_rows) places[row] = -1;
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < places.size(); ++row) {
    if (places[row] < 0) continue;
    places[row] = std::ssize(rows);
    rows.push_back(row);
  }
  for (const auto& [key, row] : contents_.by_text) keys.data<std::string>()[places[row]] = key;
  Types<int32_t, int64_t>::Visit(keys.dtype(), [&]<class T>() {
    for (const auto& [key, row] : contents_.by_number) keys.data<T>()[places[row]] = key;
  });
  return std::pair(keys, TakeRows(contents_.rows, rows, options_.value_shape));
}

void Table::Clear() {
  const std::lock_guard lock(mutex_);
  contents_ = Contents();
}

Status Table::CheckKeys(const Tensor& keys) const {
  if (keys.dtype() == options_.key_dtype) return OkStatus();
  return InvalidArgument("Key must be type ", options_.key_dtype, " but got ", keys.dtype());
}

Status Table::CheckEntries(const Tensor& keys, const Tensor& values) const {
  GM_RETURN_IF_ERROR(CheckKeys(keys));
  if (values.dtype() != options_.value_dtype) {
    return InvalidArgument("Value must be type ", options_.value_dtype, " but got ", values.dtype());
  }
  if (const Shape expected = keys.shape().Appending(options_.value_shape); values.shape() != expected) {
    return InvalidArgument("Expected shape ", expected, " for value, got ", values.shape());
  }
  return CheckMayOutliveStep(values);
}

Status Table::CheckMutable(std::string_view change) const {
  if (options_.is_mutable) return OkStatus();
  return Unimplemented(change, " not supported by the table '", name().name, "', which is immutable");
}

Tensor Table::Add(Contents& contents, const Tensor& keys, const Tensor& values) const {
  Tensor rows(DType::kInt64, {keys.size()});
  if (keys.size() == 0) return rows;
  // Room comes first, so that every key has a row even if memory runs out.
  const int64_t held = contents.rows.defined() ? contents.rows.dim(0) : 0;
  if (const int64_t needed = contents.size() + keys.size(); needed > held) {
    Tensor grown = Tensor::Zeros(options_.value_dtype, options_.value_shape.Inserting(0, std::max(needed, 2 * held)));
    if (held > 0) CopyElements(contents.rows, 0, grown, 0, contents.rows.size());
    contents.rows = std::move(grown);
  }
  WithIndex(contents, keys, [&](auto& index, auto added) {
    int64_t* row = rows.data<int64_t>();
    for (const auto& key : added) {
      const bool reuses = !contents.free_rows.empty();
      const auto [entry, is_new] = index.try_emplace(key, reuses ? contents.free_rows.back() : contents.rows_used());
      if (is_new && reuses) contents.free_rows.pop_back();
      *row++ = entry->second;
    }
  });
  ScatterRows(values, rows.elements<int64_t>(), options_.value_shape.num_elements(), contents.rows);
  return rows;
}

}  // namespace graphmill::kernels
