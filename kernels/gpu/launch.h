#pragma once

#include <span>

#include "kernels/gpu/commands/all.h"
#include "kernels/gpu/gpu.h"

namespace graphmill::kernels {

// Puts one command together. It has the GPU to itself while it lives, and what it lends lasts as long.
class Launch {
 public:
  explicit Launch(Gpu& gpu);
  explicit Launch(const Tensor& result) : Launch(Gpu::Of(result)) {}
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() { --gpu_.open_launches_; }

  // A tensor as the GPU sees it. One that lies elsewhere is copied, so only one that lies there may be written.
  command::Array Lend(const Tensor& tensor);
  // The same for plain data on the host. Null for none.
  template <class T>
  const T* Lend(std::span<const T> values) {
    return values.empty() ? nullptr : reinterpret_cast<const T*>(LendBytes(std::as_bytes(values)));
  }

  // It computes in double if any tensor that was lent is of doubles.
  template <class Command>
  void Add(const Command& command, int64_t items) {
    static_assert(std::has_unique_object_representations_v<Command>);
    Append(command::All::kIndexOf<Command>, items, {reinterpret_cast<const char*>(&command), sizeof command});
  }

 private:
  const std::byte* LendBytes(std::span<const std::byte> bytes);
  void Append(int64_t kind, int64_t items, std::string_view command);

  Gpu& gpu_;
  std::unique_lock<std::recursive_mutex> lock_;
  std::vector<Tensor> copies_;
  bool in_double_ = false;
};

}  // namespace graphmill::kernels
