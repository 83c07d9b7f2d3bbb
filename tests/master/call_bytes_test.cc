#include "master/call_bytes.h"

#include <random>

#include "common/tensor_proto.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

std::string Flattened(const grpc::ByteBuffer& bytes) {
  grpc::Slice whole;
  bytes.DumpToSingleSlice(&whole);
  return {whole.begin(), whole.end()};
}

StatusOr<master::StepRequest> Parsed(const std::string& text) {
  const grpc::Slice halves[] = {text.substr(0, text.size() / 2), text.substr(text.size() / 2)};
  grpc::ByteBuffer bytes(halves, 2);
  master::StepRequest request;
  GM_RETURN_IF_ERROR(master::FromBytes(bytes, request));
  return request;
}

std::vector<Tensor> Feeds() {
  Tensor large = Tensor::Zeros(DType::kDouble, {100, 100});
  large.elements<double>().back() = 7;
  return {Scalar(1), large, Scalar(std::string(70'000, 'x')), Tensor::Zeros(DType::kBool, {70'000}), Scalar(2.0F)};
}

std::string BytesOfAStep() {
  master::StepRequest request;
  request.message.set_session_handle("before");
  request.message.add_fetch("after");
  for (const Tensor& feed : Feeds()) {
    request.message.add_feed()->set_name("x");
    request.SetTensor(request.message.feed_size() - 1, feed);
  }
  return Flattened(Must(ToBytes(request)));
}

TEST(CallBytes, AreWhatProtobufReadsAndWrites) {
  tensorflow::RunStepRequest plain;
  ASSERT_TRUE(plain.ParseFromString(BytesOfAStep()));
  master::StepRequest laden = Must(Parsed(plain.SerializeAsString()));
  EXPECT_EQ(laden.message.session_handle(), "before");
  EXPECT_EQ(laden.message.fetch().at(0), "after");
  for (int i = 0; const Tensor& feed : Feeds()) {
    EXPECT_THAT(Must(FromProto(plain.feed().at(i).tensor())), IsTensor(feed));
    EXPECT_THAT(Must(laden.TakeTensor(i++)), IsTensor(feed));
  }
}

TEST(CallBytes, DamageIsTakenAsProtobufTakesIt) {
  const std::string whole = BytesOfAStep();
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string damaged = whole;
    damaged[random() % 80] = static_cast<char>(random());  // Among the first headers.
    if (round % 3 == 0) damaged.resize(damaged.size() - random() % 100'000);
    tensorflow::RunStepRequest plain;
    StatusOr<master::StepRequest> laden = Parsed(damaged);
    ASSERT_EQ(laden.ok(), plain.ParseFromString(damaged)) << round;
    for (int i = 0; laden.ok() && i < plain.feed_size(); ++i) {
      EXPECT_EQ(laden->TakeTensor(i).status(), FromProto(plain.feed(i).tensor()).status()) << round;
    }
  }
}

}  // namespace
}  // namespace graphmill::test
