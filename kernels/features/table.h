#pragma once

#include <shared_mutex>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "common/resource.h"
#include "common/tensor.h"

namespace graphmill::kernels {

// A map from integers or strings to values of one dtype and shape, which outlives steps. Thread-safe: lookups run
// together, and a change runs alone.
//
// An immutable table refuses lookups until it is imported into, and never changes afterwards.
class Table final : public Resource {
 public:
  static constexpr char kKind[] = "table";

  struct Options {
    DType key_dtype;
    DType value_dtype;
    Shape value_shape;
    bool is_mutable;
  };

  Table(ResourceName name, Options options) : Resource(std::move(name)), options_(std::move(options)) {}

  const Options& options() const { return options_; }
  int64_t size() const;

  // `fallback` is for the keys that are missing: one value, or one for each key.
  StatusOr<Tensor> Find(const Tensor& keys, const Tensor& fallback) const;

  // Of equal keys the last wins.
  Status Insert(const Tensor& keys, const Tensor& values);
  Status Remove(const Tensor& keys);

  // Replaces all that a mutable table holds, or gives an immutable one its contents, in which a key has only one value.
  // Every worker of a job initialises the tables that they share, so a later import of as many keys does nothing.
  Status Import(const Tensor& keys, const Tensor& values);
  // The keys and their values, in an order that depends only on the changes that were made.
  StatusOr<std::pair<Tensor, Tensor>> Export() const;

  void Clear() override;

 private:
  // Keys lead to rows of one tensor, so only the key's type makes a difference to the code.
  struct Contents {
    template <class Key>
    using Index = absl::flat_hash_map<Key, int64_t>;

    int64_t size() const { return std::ssize(by_number) + std::ssize(by_text); }
    int64_t rows_used() const { return size() + std::ssize(free_rows); }

    Index<int64_t> by_number;
    Index<std::string> by_text;
    Tensor rows;                     // Undefined until there is a key.
    std::vector<int64_t> free_rows;  // Those left by removed keys.
  };

  Status CheckKeys(const Tensor& keys) const;
  Status CheckEntries(const Tensor& keys, const Tensor& values) const;
  Status CheckMutable(std::string_view change) const;

  // Returns the row of each key.
  Tensor Add(Contents& contents, const Tensor& keys, const Tensor& values) const;

  const Options options_;
  mutable std::shared_mutex mutex_;
  Contents contents_;
};

}  // namespace graphmill::kernels
