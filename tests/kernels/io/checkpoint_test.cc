#include <sys/file.h>

#include <filesystem>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "common/allocator.h"
#include "kernels/io/bundle_index.h"
#include "tests/kernels/io/failing_disk.h"
#include "tests/support/op_runner.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::kernels {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using test::FailingDisk;
using test::FailsWith;
using test::IsInvalid;
using test::IsTensor;
using test::Must;
using test::Scalar;
using test::Vector;
using testing::ElementsAre;
using namespace std::string_literals;

constexpr char kFromTensorFlow[] = GRAPHMILL_FIXTURES "/checkpoint/";

struct Item {
  std::string name;
  std::string slice;
  Tensor tensor;  // For a restore, it only gives the dtype.
};
using Items = std::vector<Item>;

Tensor Strings(const std::vector<std::string>& texts) {
  Tensor tensor(DType::kString, {std::ssize(texts)});
  std::ranges::copy(texts, tensor.data<std::string>());
  return tensor;
}

Tensor Counting(const Shape& shape, float from = 0) {
  Tensor tensor(DType::kFloat, shape);
  std::iota(tensor.data<float>(), tensor.data<float>() + tensor.size(), from);
  return tensor;
}

std::string Contents(const std::string& path) { return Must(Must(File::Open(path, O_RDONLY)).ReadToEnd()); }

class Checkpoints : public testing::Test {
 protected:
  static std::vector<Tensor> Arguments(const std::string& prefix, const Items& items) {
    std::vector<std::string> names;
    std::vector<std::string> slices;
    for (const Item& item : items) {
      names.push_back(item.name);
      slices.push_back(item.slice);
    }
    return {Scalar(prefix), Strings(names), Strings(slices)};
  }

  Status Save(const std::string& prefix, const Items& items) {
    std::vector<Tensor> inputs = Arguments(prefix, items);
    for (const Item& item : items) inputs.push_back(item.tensor);
    return run_.Run("SaveV2", inputs).status();
  }

  Status Merge(const std::vector<std::string>& parts, const std::string& prefix, const Attrs& attrs = {}) {
    return run_.Run("MergeV2Checkpoints", {Strings(parts), Scalar(prefix)}, attrs).status();
  }

  // As a sharded Saver does.
  Status SaveShards(const std::string& prefix, const std::vector<Items>& shards) {
    std::vector<std::string> parts;
    for (const Items& shard : shards) {
      parts.push_back(Cat(prefix, "_temp/part-", parts.size()));
      GM_RETURN_IF_ERROR(Save(parts.back(), shard));
    }
    return Merge(parts, prefix);
  }

  test::OpRunner::Result Restore(const std::string& prefix, const Items& items) {
    std::vector<DType> dtypes;
    for (const Item& item : items) dtypes.push_back(item.tensor.dtype());
    return run_.Run("RestoreV2", Arguments(prefix, items), {{"dtypes", dtypes}});
  }

  void ExpectRestores(const std::string& prefix, const Items& items) {
    const std::vector<Tensor> restored = Must(Restore(prefix, items));
    for (size_t i = 0; i < items.size(); ++i) EXPECT_THAT(restored[i], IsTensor(items[i].tensor)) << items[i].name;
  }

  // Three variables that all hold `version`, saved plainly if `shards` is 0.
  Status SaveVersion(int version, int shards) {
    std::vector<Items> items(std::max(shards, 1));
    for (int i = 0; i < 3; ++i) items[i % items.size()].push_back({Cat("v", i), "", Scalar(version)});
    return shards == 0 ? Save(prefix_, items[0]) : SaveShards(prefix_, items);
  }

  // Throws unless the checkpoint is whole.
  int SavedVersion() {
    const auto all = Must(Restore(prefix_, {{"v0", "", Scalar(0)}, {"v1", "", Scalar(0)}, {"v2", "", Scalar(0)}}));
    EXPECT_THAT(all, testing::Each(IsTensor(all[0])));
    return all[0].item<int>();
  }

  std::set<std::string> Listing() const {
    std::set<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_.path()))
      names.insert(entry.path().filename());
    return names;
  }

  static std::set<std::string> UsualListing(int shards) {
    std::set<std::string> names = {"model.index"};
    for (int shard = 0; shard < shards; ++shard) names.insert(DataPath("model", shard, shards));
    return names;
  }

  // What tests/fixtures/make.py saves.
  std::vector<Items> FixtureShards() {
    const Tensor rows = run_("TensorListFromTensor", {Strings({"a", "b"}).Reshaped({2, 1}), Vector({1})});
    return {{{"grid", "4 3 0,1:-", Counting({1, 3})},
             {"words", "", Strings({"", "a\0b"s, std::string(200, 'x')})},
             {"none", "", Strings({})},
             {"rows", "", rows}},
            {{"grid", "4 3 1,3:-", Counting({3, 3}, 3)},
             {"far\0\xff"s, Cat(int64_t{1} << 62, " ", int64_t{1} << 61, ",2"), Vector<int64_t>({7, 8})},
             {"flag", "", Scalar(true)}}};
  }

  test::OpRunner run_;
  const test::ScratchFolder folder_;
  const std::string prefix_ = folder_.path("model");
};

TEST_F(Checkpoints, ReadWhatTensorFlowWrote) {
  const std::string prefix = Cat(kFromTensorFlow, "model");
  std::vector<Items> shards = FixtureShards();
  const Tensor rows = Must(Restore(prefix, {shards[0].back()}))[0];
  EXPECT_THAT(run_("TensorListStack", {rows, Vector({1})}, {{"element_dtype", DType::kString}}),
              IsTensor(Strings({"a", "b"}).Reshaped({2, 1})));
  shards[0].back() = {"grid", "", Counting({4, 3})};
  for (const Items& shard : shards) ExpectRestores(prefix, shard);
}

TEST_F(Checkpoints, AreTheBytesThatTensorFlowWrites) {
  Must(SaveShards(prefix_, FixtureShards()));
  EXPECT_EQ(Listing(), UsualListing(2));
  for (const std::string& name : Listing()) EXPECT_EQ(Contents(folder_.path(name)), Contents(kFromTensorFlow + name));
}

TEST_F(Checkpoints, HoldEveryDTypeAndEmptyTensors) {
  Items items = {{"empty", "", Counting({0, 3})}, {"long", "", Strings({std::string(1'200'000, 'y'), "z"})}};
  for (int number = 1; number < 32; ++number) {
    const std::optional<DType> dtype = DTypeNumbered(number);
    if (dtype && IsPlain(*dtype)) items.push_back({Cat(*dtype), "", run_("Cast", {Counting({5})}, {{"DstT", *dtype}})});
  }
  for (int i = 0; i < 500; ++i) items.push_back({Cat("layer_", i), "", Scalar(i)});
  Must(Save(prefix_, items));
  ExpectRestores(prefix_, items);
}

TEST_F(Checkpoints, GiveAnySliceOfAnyPartitioning) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  Tensor words(DType::kString, {4, 5, 6});
  for (int i = 0; i < words.size(); ++i) words.data<std::string>()[i] = Cat(i);
  for (int round = 0; round < 30; ++round) {
    const Tensor whole = round % 2 == 0 ? Counting({4, 5, 6}) : words;
    const auto part = [&](int i, int di, int j, int dj, int k, int dk) {
      return Item{"x", Cat("4 5 6 ", i, ",", di, ":", j, ",", dj, ":", k, ",", dk),
                  run_("Slice", {whole, Vector({i, j, k}), Vector({di, dj, dk})})};
    };
    const int i = between(1, 3);
    const int k = between(1, 5);
    Must(SaveShards(prefix_, {{part(0, i, 0, 5, 0, k), part(i, 4 - i, 0, 5, 0, 6)}, {part(0, i, 0, 5, k, 6 - k)}}));
    const int j = between(0, 4);
    ExpectRestores(prefix_, {{"x", "", whole}, part(between(0, 2), 2, j, between(1, 5 - j), between(0, 3), 3)});
  }
}

TEST_F(Checkpoints, NeedLittleMemoryForASliceOfALargeTensor) {
  const Tensor whole = Counting({3, 5, 700'000});
  Must(Save(prefix_, {{"x", "", whole}}));
  const Tensor part = run_("Slice", {whole, Vector({1, 1, 699'990}), Vector({2, 4, 10})});
  const size_t before = LargeBytesInUse();
  const PeakMeter meter;
  ExpectRestores(prefix_, {{"x", "3 5 700000 1,2:1,4:699990,10", part}});
  EXPECT_LT(meter.peak_bytes() - before, whole.bytes() / 4);
  EXPECT_EQ(memcmp(Must(Restore(prefix_, {{"x", "", whole}}))[0].raw(), whole.raw(), whole.bytes()), 0);
}

TEST_F(Checkpoints, RefuseMistakesWithTensorFlowsCodes) {
  const Tensor x = Counting({2, 3});
  Must(Save(prefix_, {{"x", "", x}, {"half", "4 3 0,2:-", x}, {"twice", "3 3 0,2:-", x}, {"twice", "3 3 1,2:-", x}}));
  const std::tuple<Item, StatusCode, const char*> restores[] = {
      {{"y", "", x}, StatusCode::kNotFound, "Key y not found in checkpoint"},
      {{"x", "", Scalar(1)}, StatusCode::kInvalidArgument, "x: expected dtype int32"},
      {{"x", "3 3 -:-", x}, StatusCode::kInvalidArgument, "does not match the shape stored"},
      {{"x", "2 3 0,0:-", x}, StatusCode::kInvalidArgument, "positive length"},
      {{"x", "2 3 a:-", x}, StatusCode::kInvalidArgument, "pair of numbers"},
      {{"x", "2 3 1,2:-", x}, StatusCode::kInternal, "out of bounds"},
      {{"x", "2 3 -", x}, StatusCode::kInternal, "Mismatching ranks"},
      {{"half", "", x}, StatusCode::kInvalidArgument, "sufficient slices"},
      {{"twice", "", x}, StatusCode::kInternal, "Overlapping slices"}};
  for (const auto& [item, code, phrase] : restores) EXPECT_THAT(Restore(prefix_, {item}), FailsWith(code, phrase));
  EXPECT_THAT(Restore(prefix_ + "2", {{"x", "", x}}), FailsWith(StatusCode::kNotFound, "model2.index"));

  EXPECT_THAT(Save(prefix_, {{"x", "", x}, {"x", "", x}}), IsInvalid("Duplicate"));
  EXPECT_THAT(Save(prefix_, {{"x", "4 3 0,1:-", x}}), IsInvalid("does not match"));
  EXPECT_THAT(Save(prefix_, {{"x", "4 3 0,2:-", x}, {"x", "5 3 2,2:-", x}}), IsInvalid("disagree"));
  EXPECT_THAT(Save(prefix_, {{"", "", x}}), IsInvalid("without a name"));
  EXPECT_THAT(Save(prefix_, {{"x", "", Tensor(DType::kResource, {})}}), IsInvalid("resource"));
  EXPECT_THAT(Save(folder_.path("a/b/model"), {{"x", "", x}}), FailsWith(StatusCode::kNotFound, "/a"));
  EXPECT_THAT(Merge({prefix_, prefix_}, prefix_ + "2"), IsInvalid("Duplicate"));
  EXPECT_THAT(Merge({prefix_ + "2"}, prefix_), IsInvalid("did not exist"));
  EXPECT_THAT(Merge({prefix_ + "2"}, prefix_, {{"allow_missing_files", true}}), IsInvalid("At least one"));
  ExpectRestores(prefix_, {{"x", "", x}});
  EXPECT_EQ(Listing(), UsualListing(1));
}

TEST_F(Checkpoints, MergeIntoOneOfTheirParts) {
  Must(Save(prefix_, {{"x", "", Scalar(1)}}));
  Must(Save(prefix_ + "2", {{"y", "", Scalar(2)}}));
  Must(Merge({prefix_, prefix_ + "2", prefix_ + "3"}, prefix_, {{"allow_missing_files", true}}));
  ExpectRestores(prefix_, {{"x", "", Scalar(1)}, {"y", "", Scalar(2)}});
  EXPECT_EQ(Listing(), UsualListing(2));
  EXPECT_THAT(run_("ShardedFilename", {Scalar("a"s), Scalar(1), Scalar(2)}), IsTensor(Scalar("a-00001-of-00002"s)));
}

TEST_F(Checkpoints, StayInTheFolderThatTheTaskMayUse) {
  fs::create_directory(folder_.path("data"));
  run_.step().session().files = Must(FileAccess::Within(folder_.path("data")));
  Must(SaveShards("run", {{{"x", "", Scalar(1)}}}));
  for (const std::string& outside : {prefix_, "../model"s, "../new/model"s}) {
    EXPECT_THAT(Save(outside, {{"x", "", Scalar(1)}}), FailsWith(StatusCode::kPermissionDenied, "outside"));
    EXPECT_THAT(Merge({"run"}, outside), FailsWith(StatusCode::kPermissionDenied, "outside"));
  }
  EXPECT_THAT(Listing(), ElementsAre("data"));
}

TEST_F(Checkpoints, WithAnyByteChangedOrCutOffAreDataLossNamingFileAndTensor) {
  const Items items = {{"tensor_a", "", Counting({3})},
                       {"tensor_b", "", Strings({"one", "three"})},
                       {"tensor_c", "", run_("OptionalFromValue", {Scalar(1)})}};
  Must(Save(prefix_, items));
  for (const std::string& name : Listing()) {
    const std::string good = Contents(folder_.path(name));
    const auto is_loss =
        testing::AllOf(FailsWith(StatusCode::kDataLoss, name), FailsWith(StatusCode::kDataLoss, "tensor_"));
    for (size_t at = 0; at < good.size(); ++at) {
      folder_.Write(name, good.substr(0, at));
      EXPECT_THAT(Restore(prefix_, items), is_loss) << name << " cut at " << at;
      std::string bad = good;
      bad[at] = static_cast<char>(~bad[at]);
      folder_.Write(name, bad);
      // Parts of an index are padding.
      if (const auto result = Restore(prefix_, items); !result.ok() || name != "model.index") {
        EXPECT_THAT(result, is_loss) << name << " changed at " << at;
      } else {
        ExpectRestores(prefix_, {items[0], items[1]});
      }
    }
    folder_.Write(name, good);
  }
}

TEST_F(Checkpoints, AllocateNothingForAShapeThatTheDataDoesNotBearOut) {
  Must(Save(prefix_, {{"x", "", Strings({"a"})}}));
  BundleEntries entries = Must(Must(BundleIndex::Open({}, prefix_)).All());
  entries["x"].mutable_shape()->mutable_dim(0)->set_size(int64_t{1} << 50);
  folder_.Write("model.index", EncodeIndex(entries, 1));
  EXPECT_THAT(Restore(prefix_, {{"x", "", Strings({})}}), FailsWith(StatusCode::kDataLoss, "cannot be a string"));
}

TEST_F(Checkpoints, RestoreAnyBoolButZeroAsOne) {
  Must(Save(prefix_, {{"x", "", Vector<uint8_t>({0, 255})}}));
  BundleEntries entries = Must(Must(BundleIndex::Open({}, prefix_)).All());
  entries["x"].set_dtype(tensorflow::DT_BOOL);
  folder_.Write("model.index", EncodeIndex(entries, 1));
  const Tensor restored = Must(Restore(prefix_, {{"x", "", Scalar(true)}}))[0];
  EXPECT_THAT(restored.Reinterpreted(DType::kUInt8, {2}), IsTensor(Vector<uint8_t>({0, 1})));
}

// The numbers of shards before and after, and whether a process is killed or the disk is full.
class InterruptedSaves : public Checkpoints, public testing::WithParamInterface<std::tuple<int, int, bool>> {
 protected:
  // From the given change to the disk on, a killed process makes none, and a full disk allows only removals.
  std::pair<Status, bool> SaveUntil(int limit, int version) {
    const bool killed = std::get<2>(GetParam());
    int calls = 0;
    const FailingDisk disk(
        [&](std::string_view call) { return ++calls > limit && (killed || call != "unlinkat") ? ENOSPC : 0; });
    const Status status = SaveVersion(version, std::get<1>(GetParam()));
    return {status, calls > limit};
  }
};

TEST_P(InterruptedSaves, LeaveTheOldCheckpointOrTheNewOneWhereverTheyStop) {
  const auto [old_shards, new_shards, killed] = GetParam();
  for (int limit = 0;; ++limit) {
    SCOPED_TRACE(limit);
    Must(SaveVersion(1, old_shards));
    // The second meets whatever the first left behind.
    const auto [first, interrupted] = SaveUntil(limit, 2);
    const int after_first = SavedVersion();
    EXPECT_THAT(after_first, testing::AnyOf(2, first.ok() ? 2 : 1));
    const Status second = SaveUntil(limit, 3).first;
    EXPECT_THAT(SavedVersion(), testing::AnyOf(3, second.ok() ? 3 : after_first));
    EXPECT_TRUE(first.ok() || absl::IsResourceExhausted(first)) << first;

    Must(SaveVersion(4, new_shards));
    EXPECT_EQ(SavedVersion(), 4);
    EXPECT_EQ(Listing(), UsualListing(std::max(new_shards, 1)));
    if (!interrupted) break;
  }
}

INSTANTIATE_TEST_SUITE_P(, InterruptedSaves,
                         testing::Values(std::tuple(0, 0, true), std::tuple(0, 0, false), std::tuple(2, 2, true),
                                         std::tuple(2, 2, false), std::tuple(3, 2, true), std::tuple(2, 0, true)));

TEST_F(Checkpoints, ReachTheDiskBeforeTheRenameThatShowsThemAndAfterIt) {
  std::vector<std::string> calls;
  const FailingDisk disk([&](std::string_view call) {
    calls.emplace_back(call);
    return 0;
  });
  Must(SaveVersion(1, 0));
  // The data, the index, the folder; the switch, the folder; the lock.
  EXPECT_THAT(calls, ElementsAre("write", "fsync", "write", "fsync", "fsync", "renameat", "fsync", "unlinkat"));
}

TEST_F(Checkpoints, NeedNoHardLinks) {
  const FailingDisk disk([](std::string_view call) { return call == "linkat" ? EPERM : 0; });
  for (int version = 0; version < 6; ++version) {
    Must(SaveVersion(version, version < 3 ? 0 : 2));
    EXPECT_EQ(SavedVersion(), version);
    EXPECT_EQ(Listing().size(), version < 3 ? 2 : 3);
  }
}

TEST_F(Checkpoints, AreWholeForAReaderWhileSeveralWritersReplaceThem) {
  Must(SaveVersion(0, 0));
  std::atomic<int> writing = 2;
  const auto write = [&](int version) {
    for (int i = 0; i < 15; ++i) EXPECT_EQ(SaveVersion(version, 0), OkStatus());
    --writing;
  };
  const std::jthread one(write, 1);
  const std::jthread two(write, 2);
  while (writing > 0) EXPECT_LE(SavedVersion(), 2);
  EXPECT_EQ(Listing(), UsualListing(1));
}

TEST_F(Checkpoints, OutlastAMergeWhosePartAnotherSaveReplaces) {
  Must(SaveVersion(1, 2));
  bool overtaken = false;
  const FailingDisk disk([&](std::string_view call) {
    if (call == "linkat" && !std::exchange(overtaken, true))
      Must(Save(prefix_ + "_temp/part-1", {{"v1", "", Scalar(3)}}));
    return 0;
  });
  EXPECT_THAT(SaveVersion(2, 2), FailsWith(StatusCode::kAborted, "part-1.index while it was being merged"));
  EXPECT_EQ(SavedVersion(), 1);
}

TEST_F(Checkpoints, StopWaitingForAnotherSaveWhenCancelled) {
  const File lock = Must(File::Open(prefix_ + ".save-lock", O_RDWR | O_CREAT));
  ASSERT_EQ(flock(lock.number(), LOCK_EX), 0);
  auto saved = std::async(std::launch::async, [&] { return SaveVersion(1, 0); });
  EXPECT_EQ(saved.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  run_.step().cancellation().Cancel(Cancelled("enough"));
  EXPECT_THAT(saved.get(), FailsWith(StatusCode::kCancelled, "enough"));
}

}  // namespace
}  // namespace graphmill::kernels
