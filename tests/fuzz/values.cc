// Parsers of one value, each of which must read back what is written of its result.

#include "cli/npy.h"
#include "common/cluster_spec.h"
#include "common/tensor_proto.h"
#include "common/tensor_text.h"
#include "tests/cli/npy_file.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"
#include "tests/support/matchers.h"

namespace graphmill::fuzz {
namespace {

using tensorflow::TensorProto;
using test::Must;

std::vector<std::string> NameSeeds() {
  return {"/job:worker/replica:0/task:1/device:CPU:0",
          "/job:*/task:*/gpu:1",
          "/device:GPU:*/job:ps",
          "[::1]:2222",
          R"({"ps": ["a:1"], "worker": {"3": "[::1]:2"}})",
          R"({"cluster": {"chief": ["a:1"], "worker": ["b:2", "c:3"]}, "task": {"type": "worker", "index": 1}})"};
}

Status ReadNames(const std::string& text) {
  const StatusOr<DeviceName> name = DeviceName::Parse(text);
  if (name.ok()) Require(Must(DeviceName::Parse(ToString(*name))) == *name, "a device's name reads back");
  StatusOr<TfConfig> config = ParseTfConfig(text);
  if (const StatusOr<ClusterSpec> cluster = ParseClusterSpec(text); cluster.ok()) config = TfConfig{*cluster};
  if (config.ok()) {
    Require(Must(ParseTfConfig(ToJson(*config))) == *config, "a cluster spec reads back");
    config->Task().IgnoreError();
  }
  return CheckAddress(text).ok() || name.ok() ? OkStatus() : config.status();
}

TensorProto ProtoOf(const Tensor& tensor) {
  TensorProto proto;
  ToProto(tensor, proto);
  return proto;
}

std::vector<TensorProto> TensorSeeds() {
  std::vector<TensorProto> seeds;
  for (const Tensor& sample : SampleTensors()) {
    seeds.push_back(ProtoOf(sample));
    seeds.emplace_back(ProtoOf(sample)).clear_tensor_content();  // Its values are then listed.
  }
  TensorProto& packed = seeds.emplace_back(ProtoOf(Tensor(DType::kString, {2})));
  packed.set_tensor_content("\1\2abc");
  return seeds;
}

Status ReadTensor(TensorProto& proto) {
  GM_ASSIGN_OR_RETURN(const Tensor tensor, FromProto(proto));
  if (tensor.size() > 1000) return OkStatus();  // The rest would only take long.
  RequireWellFormed(tensor);
  // Elements that repeat one list share it, and so may be far larger when written out.
  return CatchOutOfMemory([&]() -> Status {
    TensorText(tensor);
    const TensorProto written = ProtoOf(tensor);
    const StatusOr<Tensor> again = FromProto(written);
    if (absl::IsResourceExhausted(again.status())) return again.status();
    Require(ProtoOf(Must(again)).SerializeAsString() == written.SerializeAsString(), "a tensor reads back");
    return OkStatus();
  });
}

std::vector<std::string> NpySeeds() {
  const std::string data(48, 'a');
  std::vector<std::string> seeds = {
      test::NpyFile{"'>i4'", "(2, 3, 2)", data, "True"}.Bytes(),
      test::NpyFile{"'>c16'", "(3,)", data, "False", 2}.Bytes(),
      test::NpyFile{"'<U2'", "()", test::BytesOf<int>({0xe9, 0x1f600}), "False", 3}.Bytes()};
  for (const Tensor& sample : SampleTensors()) {
    if (const StatusOr<std::string> file = cli::FormatNpy(sample); file.ok()) seeds.push_back(*file);
  }
  return seeds;
}

Status ReadNpy(const std::string& file) {
  return CatchOutOfMemory([&]() -> Status {
    GM_ASSIGN_OR_RETURN(const Tensor tensor, cli::ParseNpy(file));
    RequireWellFormed(tensor);
    const std::string written = Must(cli::FormatNpy(tensor));
    Require(Must(cli::FormatNpy(Must(cli::ParseNpy(written)))) == written, "an array reads back");
    return OkStatus();
  });
}

}  // namespace

Target Names() { return {"names", NameSeeds, ReadNames}; }
Target Tensors() { return TargetOfMessages("tensors", TensorSeeds, ReadTensor); }
Target NpyFiles() { return {"npy", NpySeeds, ReadNpy}; }

}  // namespace graphmill::fuzz
