// The files that ops read.

#include "common/tensor_proto.h"
#include "kernels/io/bundle_index.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"
#include "tests/support/op_runner.h"
#include "tests/support/record_files.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::fuzz {
namespace {

using test::Must;
using test::Scalar;
using test::Vector;

Tensor Text(const std::string& text) { return Scalar(text); }
Tensor Int(int64_t value) { return Scalar(value); }

// Runs ops that see only a new folder.
struct Sandbox {
  Sandbox() { files = Must(kernels::FileAccess::Within(folder.path())); }

  test::ScratchFolder folder;
  test::OpRunner op{test::OpRunner::Checks::kDTypes};
  kernels::FileAccess& files = op.step().session().files;
};

std::vector<RecordFile> RecordSeeds() {
  RecordFile file;
  for (int length : {1, 2, 200}) {
    Example::Features& features = *file.add_records()->mutable_example()->mutable_features();
    const auto add = [&](const char* key) {
      features.add_entries()->set_key(key);
      return features.mutable_entries()->rbegin()->mutable_feature();
    };
    add("string")->mutable_strings()->add_values(std::string(length, 'a'));
    add("float")->mutable_floats()->mutable_values()->Resize(length % 7, 0.5F);
    add("int64")->mutable_integers()->mutable_values()->Resize(length % 7, -length);
  }
  file.mutable_dense_shape()->add_dim()->set_size(Shape::kUnknown);
  std::vector<RecordFile> seeds;
  for (const char* compression : {"", "ZLIB", "GZIP"}) seeds.emplace_back(file).set_compression(compression);
  return seeds;
}

// Asks for a feature of each dtype, which is named after it, in each form.
Status ParseExamples(const Tensor& records, const Shape& dense_shape, test::OpRunner& op) {
  Status status;
  for (const DType dtype : {DType::kString, DType::kFloat, DType::kInt64}) {
    for (const std::string_view form : {"sparse", "dense", "ragged"}) {
      const auto count = [&](std::string_view wanted) -> int64_t { return form == wanted ? 1 : 0; };
      const auto keys = [&](std::string_view wanted) { return Vector({ToString(dtype)}).View(0, {count(wanted)}); };
      std::vector<Tensor> inputs = {records, Vector<std::string>({}), keys("sparse"), keys("dense"), keys("ragged")};
      if (form == "dense") inputs.push_back(Tensor::Zeros(dtype, {dense_shape.fully_known() ? 0 : 1}));
      const Attrs attrs = {{"num_sparse", count("sparse")},
                           {"sparse_types", std::vector(count("sparse"), dtype)},
                           {"Tdense", std::vector(count("dense"), dtype)},
                           {"dense_shapes", std::vector(count("dense"), dense_shape)},
                           {"ragged_value_types", std::vector(count("ragged"), dtype)},
                           {"ragged_split_types", std::vector(count("ragged"), DType::kInt32)}};
      status.Update(op.Run("ParseExampleV2", inputs, attrs).status());
    }
  }
  return status;
}

StatusOr<Tensor> AllRecords(const char* reader, const std::vector<Tensor>& arguments, test::OpRunner& op) {
  const Attrs strings = {{"output_types", std::vector{DType::kString}}, {"output_shapes", std::vector{Shape{-1}}}};
  GM_ASSIGN_OR_RETURN(const auto records, op.Run(reader, arguments));
  const Tensor batch = op("BatchDataset", {records[0], Int(1000)}, strings);
  GM_ASSIGN_OR_RETURN(const auto all, op.Run("DatasetToSingleElement", {batch}, strings));
  return all[0];
}

Status ReadRecords(RecordFile& input) {
  std::string bytes;
  for (const RecordFile::Record& record : input.records())
    bytes += test::Record(Damaged(record.example().SerializeAsString(), record.damage()));
  bytes = test::Compressed(Damaged(bytes, input.damage()), input.compression());
  Sandbox box;
  const Tensor name = Text(box.folder.Write("file", Damaged(bytes, input.compressed_damage())));
  const Tensor compression = Text(input.compression());
  AllRecords("TextLineDataset", {name, compression, Int(0)}, box.op).IgnoreError();
  AllRecords("FixedLengthRecordDatasetV2", {name, Int(3), Int(16), Int(5), Int(0), compression}, box.op).IgnoreError();
  GM_ASSIGN_OR_RETURN(const Tensor records, AllRecords("TFRecordDataset", {name, compression, Int(0)}, box.op));
  GM_ASSIGN_OR_RETURN(const Shape dense_shape, FromProto(input.dense_shape()));
  Status status = ParseExamples(records, dense_shape, box.op);
  status.Update(ParseExamples(records.Row(0), dense_shape, box.op));
  return status;
}

// What SaveV2 writes of `parts`, which are `slices` of one tensor, with a request for `wanted` of it.
Checkpoint Saved(const std::vector<Tensor>& parts, const Tensor& slices, const std::string& wanted) {
  Sandbox box;
  Tensor names(DType::kString, slices.shape());
  std::ranges::fill(names.elements<std::string>(), "tensor");
  std::vector<Tensor> inputs = {Text("saved"), names, slices};
  inputs.insert(inputs.end(), parts.begin(), parts.end());
  box.op("SaveV2", inputs);
  Checkpoint saved;
  for (const auto& [key, entry] : Must(Must(kernels::BundleIndex::Open(box.files, "saved")).All())) {
    Checkpoint::Entry& copy = *saved.add_entries();
    copy.set_key(key);
    *copy.mutable_entry() = entry;
  }
  saved.set_data(Must(Must(box.files.Open(kernels::DataPath("saved", 0, 1), O_RDONLY)).ReadToEnd()));
  Checkpoint::Restore& restore = *saved.add_restores();
  restore.set_name("tensor");
  restore.set_slice(wanted);
  restore.set_dtype(ToProto(parts[0].dtype()));
  return saved;
}

std::vector<Checkpoint> CheckpointSeeds() {
  std::vector<Checkpoint> seeds;
  for (const Tensor& sample : SampleTensors()) {
    if (sample.dtype() != DType::kResource) seeds.push_back(Saved({sample}, Vector<std::string>({""}), ""));
  }
  for (const DType dtype : {DType::kFloat, DType::kString}) {
    const Tensor half = Tensor::Zeros(dtype, {2, 3});
    seeds.push_back(Saved({half, half}, Vector<std::string>({"4 3 0,2:-", "4 3 2,2:-"}), "4 3 1,2:0,2"));
    seeds.push_back(Saved({half}, Vector<std::string>({""}), "2 3 -:1,1"));
  }
  return seeds;
}

// The blocks of an index each end with a checksum. This finds those of `intact`, and makes them fit `damaged`.
std::string WithChecksumsMended(const std::string& intact, std::string damaged) {
  constexpr size_t kChecksumBytes = sizeof(uint32_t);
  uint32_t crc = 0;
  for (size_t start = 0, end = 1; end + kChecksumBytes <= std::min(intact.size(), damaged.size()); ++end) {
    crc = kernels::Crc32c({&intact[end - 1], 1}, crc);
    if (intact.compare(end, kChecksumBytes, test::RawBytes(kernels::MaskedCrc(crc))) != 0) continue;
    damaged.replace(start, end + kChecksumBytes - start, test::WithChecksum(damaged.substr(start, end - start)));
    start = end += kChecksumBytes;
    crc = 0;
  }
  return damaged;
}

Status ReadCheckpoint(Checkpoint& input) {
  const std::string_view data = input.data();
  kernels::BundleEntries entries;
  for (const Checkpoint::Entry& given : input.entries()) {
    if (given.key().empty()) continue;  // That is the header's.
    kernels::BundleEntry& entry = entries[given.key()] = given.entry();
    const bool is_plain = entry.dtype() != tensorflow::DT_STRING && entry.dtype() != tensorflow::DT_VARIANT;
    if (is_plain && static_cast<size_t>(entry.offset()) <= data.size())
      entry.set_crc32c(kernels::MaskedCrc(kernels::Crc32c(data.substr(entry.offset(), entry.size()))));
  }
  Sandbox box;
  const std::string index = kernels::EncodeIndex(entries, 1);
  box.folder.Write(kernels::IndexPath("saved"), WithChecksumsMended(index, Damaged(index, input.index_damage())));
  box.folder.Write(kernels::DataPath("saved", 0, 1), input.data());
  GM_ASSIGN_OR_RETURN(const kernels::BundleIndex opened, kernels::BundleIndex::Open(box.files, "saved"));
  Status status = opened.All().status();
  for (const Checkpoint::Restore& restore : input.restores()) {
    GM_ASSIGN_OR_RETURN(const DType dtype, FromProto(restore.dtype()));
    const std::vector<Tensor> inputs = {Text("saved"), Vector({restore.name()}), Vector({restore.slice()})};
    const test::OpRunner::Result restored = box.op.Run("RestoreV2", inputs, {{"dtypes", std::vector{dtype}}});
    if (restored.ok()) RequireWellFormed((*restored)[0]);
    status.Update(restored.status());
  }
  return status;
}

}  // namespace

Target Records() { return TargetOfMessages("records", RecordSeeds, ReadRecords); }
Target Checkpoints() { return TargetOfMessages("checkpoints", CheckpointSeeds, ReadCheckpoint); }

}  // namespace graphmill::fuzz
