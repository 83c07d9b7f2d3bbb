#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include <google/protobuf/message.h>

namespace graphmill::fuzz {

// Changes a message of any type, a field at a time.
class Mutator {
 public:
  using Message = google::protobuf::Message;
  // Changes some bytes, and may make them up to `most` long.
  using ByteMutator = std::function<void(std::string& bytes, size_t most)>;

  Mutator(uint32_t seed, ByteMutator mutate_bytes) : random_(seed), mutate_bytes_(std::move(mutate_bytes)) {}

  void Mutate(Message& root);

  // Puts a part of `donor` somewhere in `root` that takes its type.
  void Graft(const Message& donor, Message& root);

 private:
  using Field = google::protobuf::FieldDescriptor;

  size_t Below(size_t bound) { return random_() % bound; }
  template <class Range>
  auto AnyOf(const Range& range) {
    return range[Below(std::size(range))];
  }

  bool Rearrange(Message& part, const Field* field);
  void ChangeValue(Message& part, const Field* field, const std::vector<Message*>& all);
  int64_t Changed(int64_t number);
  double Changed(double number);
  std::string Changed(std::string text, const Field* field, const std::vector<Message*>& all);

  std::minstd_rand random_;
  ByteMutator mutate_bytes_;
};

}  // namespace graphmill::fuzz
