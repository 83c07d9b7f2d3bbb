#include "worker/wire.h"

#include <numeric>
#include <random>

#include "common/variant.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

Tensor Counting(int64_t count) {
  Tensor tensor(DType::kInt32, {count});
  std::iota(tensor.data<int32_t>(), tensor.data<int32_t>() + count, count);
  return tensor;
}

std::vector<uint8_t> BytesOf(const std::vector<Tensor>& values) {
  worker::Outbox outbox;
  for (const Tensor& value : values) outbox.Add(worker::Parcel(7, {.dead = !value.defined(), .value = value}));
  std::vector<uint8_t> bytes;
  for (std::vector<grpc::Slice> slices; !outbox.empty();) {
    outbox.TakeSome().Dump(&slices);
    for (const grpc::Slice& slice : slices) bytes.insert(bytes.end(), slice.begin(), slice.end());
  }
  return bytes;
}

TEST(Wire, TokensSurviveBeingCutAnywhere) {
  const Variant list{.kind = Variant::Kind::kList,
                     .items = {Counting(20'000), Counting(2), Counting(30'000)},
                     .element_dtype = DType::kInt32};
  const std::vector<Tensor> sent = {Counting(3), Counting(300'000), Tensor(), Scalar(list), Scalar<std::string>("end")};
  const std::vector<uint8_t> bytes = BytesOf(sent);
  for (const size_t longest : {size_t{3}, size_t{1000}, bytes.size()}) {
    std::mt19937 random(longest);
    std::vector<Tensor> received;
    worker::Unpacker unpacker;
    for (std::span<const uint8_t> rest = bytes; !rest.empty();) {
      const size_t size = std::min(rest.size(), 1 + random() % longest);
      Must(unpacker.Consume(rest.first(size), [&](link::Message&, StatusOr<Tensor> value) {
        received.push_back(Must(std::move(value)));
      }));
      rest = rest.subspan(size);
    }
    ASSERT_EQ(received.size(), sent.size());
    for (const int i : {0, 1, 4}) EXPECT_THAT(received[i], IsTensor(sent[i]));
    EXPECT_FALSE(received[2].defined());
    for (const int i : {0, 1, 2}) EXPECT_THAT(received[3].item<Variant>().items.at(i), IsTensor(list.items[i]));
  }
}

TEST(Wire, ALargeTensorIsSentFromItsOwnBuffer) {
  const Tensor large = Counting(100'000);
  worker::Outbox outbox;
  outbox.Add(worker::Parcel(7, {.value = large}));
  std::vector<grpc::Slice> slices;
  outbox.TakeSome().Dump(&slices);
  EXPECT_EQ(static_cast<const void*>(slices.back().begin()), large.raw());
}

TEST(Wire, AnyBoolButZeroArrivesAsOne) {
  std::vector<uint8_t> bytes = BytesOf({Tensor::Zeros(DType::kBool, {100'000})});
  bytes.back() = 0xff;
  Tensor received;
  Must(
      worker::Unpacker().Consume(bytes, [&](link::Message&, StatusOr<Tensor> value) { received = *std::move(value); }));
  EXPECT_EQ(received.raw()[99'999], std::byte{1});
}

TEST(Wire, GarbageIsAnError) {
  const std::vector<uint8_t> garbage = {2, 0, 0, 0, 0xff, 0xff};
  EXPECT_THAT(worker::Unpacker().Consume(garbage, [](link::Message&, const StatusOr<Tensor>&) { FAIL(); }),
              IsInvalid("malformed"));
}

}  // namespace
}  // namespace graphmill::test
