#include "worker/shared_memory.h"

#include <sys/stat.h>

#include <numeric>

#include "common/tensor_proto.h"
#include "tests/support/matchers.h"

namespace graphmill::test {
namespace {

Tensor CountingFrom(int32_t first) {
  Tensor tensor(DType::kInt32, {100, 1000});
  std::iota(tensor.data<int32_t>(), tensor.data<int32_t>() + tensor.size(), first);
  return tensor;
}

class SharedMemory : public testing::Test {
 protected:
  link::SharedTensor Put(const Tensor& tensor) {
    link::SharedTensor shared;
    shared.set_offset(outbox_->Put(tensor).value());
    DescribeInProto(tensor, *shared.mutable_tensor());
    return shared;
  }

  Tensor Pass(const Tensor& tensor) { return Must(inbox_->Take(Put(tensor))); }

  int64_t ResidentTensors() const {
    struct stat facts {};
    fstat(file_.number(), &facts);
    return facts.st_blocks * 512 / CountingFrom(0).bytes();
  }

  std::unique_ptr<worker::SharedOutbox> outbox_ = worker::SharedOutbox::Open();
  std::unique_ptr<worker::SharedInbox> inbox_ = worker::SharedInbox::Open(outbox_->offer());
  const FileDescriptor file_{dup(outbox_->offer().descriptor_number())};
};

TEST_F(SharedMemory, ABufferIsUsedAgainOnlyOnceEveryViewOfItHasGone) {
  Tensor first = Pass(CountingFrom(1));
  EXPECT_TRUE(first.unique());
  const std::byte* place = first.raw();
  Tensor row = std::exchange(first, {}).Row(0);
  const Tensor second = Pass(CountingFrom(2));
  EXPECT_THAT(row, IsTensor(CountingFrom(1).Row(0)));
  row = {};
  const Tensor third = Pass(CountingFrom(3));
  EXPECT_EQ(third.raw(), place);
  EXPECT_THAT(second, IsTensor(CountingFrom(2)));
  EXPECT_THAT(third, IsTensor(CountingFrom(3)));
}

TEST_F(SharedMemory, IdleBuffersGoBackToTheSystem) {
  const Tensor kept = Pass(CountingFrom(1));
  Pass(CountingFrom(2));
  outbox_->Trim();
  EXPECT_EQ(ResidentTensors(), 2);
  outbox_->Trim();
  EXPECT_EQ(ResidentTensors(), 1);
  EXPECT_THAT(Pass(CountingFrom(3)), IsTensor(CountingFrom(3)));
  EXPECT_THAT(kept, IsTensor(CountingFrom(1)));
}

TEST_F(SharedMemory, ATensorOutlivesItsLinkAndPinsNothingElse) {
  Put(CountingFrom(1));
  Tensor kept = Pass(CountingFrom(2));
  Put(CountingFrom(3));
  outbox_ = nullptr;
  inbox_ = nullptr;
  EXPECT_EQ(ResidentTensors(), 1);
  EXPECT_THAT(kept, IsTensor(CountingFrom(2)));
  kept = {};
  EXPECT_EQ(ResidentTensors(), 0);
}

TEST_F(SharedMemory, IsPrivateAndIsNotMistakenForAnotherFile) {
  struct stat facts {};
  fstat(file_.number(), &facts);
  EXPECT_EQ(facts.st_mode & ACCESSPERMS, S_IRUSR | S_IWUSR);
  link::SharedMemory from_another_host = outbox_->offer();
  from_another_host.set_name(from_another_host.name() + 1);
  EXPECT_EQ(worker::SharedInbox::Open(from_another_host), nullptr);
}

TEST_F(SharedMemory, ATensorOutsideItIsRefused) {
  link::SharedTensor shared = Put(CountingFrom(1));
  for (const uint64_t offset : {uint64_t{1}, uint64_t{1} << 62, ~uint64_t{63}}) {
    shared.set_offset(offset);
    EXPECT_THAT(inbox_->Take(shared), IsInvalid("outside the shared memory"));
  }
  shared.set_offset(0);
  shared.mutable_tensor()->set_dtype(tensorflow::DT_STRING);
  EXPECT_THAT(inbox_->Take(shared), IsInvalid("outside the shared memory"));
}

}  // namespace
}  // namespace graphmill::test
