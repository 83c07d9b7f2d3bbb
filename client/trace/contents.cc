#include "client/trace/contents.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <tuple>

#include "client/trace/labels.h"
#include "client/trace/wire.h"
#include "common/device_name.h"
#include "common/dtype.h"
#include "common/shape.h"
#include "protos/master.pb.h"

namespace graphmill {
namespace {

using client::ForEachField;
using client::WireField;
using Stats = tensorflow::NodeExecStats;

constexpr int kReferenceDTypeOffset = 100;  // DT_FLOAT_REF is DT_FLOAT + 100.

// What matters of a NodeExecStats.
struct Record {
  std::string_view name;
  std::string_view label;
  uint32_t thread = 0;
  int64_t start = 0;
  int64_t end = 0;
  int64_t bytes = 0;
  int64_t peak_bytes = 0;
};

// Turns the records of a binary RunMetadata into the tables of a trace, in one pass.
class Reader {
 public:
  explicit Reader(Trace::Contents& contents) : contents_(contents) {}

  Status Read() {
    GM_ASSIGN_OR_RETURN(std::vector<DeviceStats> devices, ListDevices());
    std::ranges::stable_sort(devices, {}, [](const DeviceStats& d) { return std::tie(d.parts.job, d.parts.task); });
    for (const DeviceStats& device : devices) DeviceNamed(device.name);
    for (const DeviceStats& device : devices) {
      const int index = DeviceNamed(device.name);
      ForEach(device.message, tensorflow::DeviceStepStats::kNodeStatsFieldNumber,
              [&](const WireField& stats) { Add(index, stats.bytes); });
    }
    GM_RETURN_IF_ERROR(damage_);
    for (Trace::Edge& edge : contents_.edges) {
      if (!contents_.node_indices.contains(std::pair(edge.from, client::NodeOfTensor(edge.tensor)))) {
        edge.tensor = client::WithoutEdgeNumber(edge.tensor);
      }
    }
    CountFromOrigin(contents_.runs);
    CountFromOrigin(contents_.transfers);
    return OkStatus();
  }

 private:
  struct DeviceStats {
    std::string_view message;
    std::string_view name;
    DeviceName parts;
  };

  template <class Visitor>
  void Walk(std::string_view message, Visitor&& visit) {
    if (ForEachField(message, visit)) return;
    damage_.Update(InvalidArgument("is damaged after byte ", message.data() - contents_.bytes.data(),
                                   ", or is not a RunMetadata"));
  }

  template <class Visitor>
  void ForEach(std::string_view message, int number, Visitor&& visit) {
    Walk(message, [&](const WireField& field) {
      if (field.number == number) visit(field);
    });
  }

  WireField Get(std::string_view message, int number) {
    WireField last{number};
    ForEach(message, number, [&](const WireField& field) { last = field; });
    return last;
  }

  StatusOr<std::vector<DeviceStats>> ListDevices() {
    const std::string& bytes = contents_.bytes;
    if (bytes.size() > std::numeric_limits<int>::max()) return InvalidArgument("exceeds a RunMetadata's 2 GiB");
    if (!ForEachField(bytes, [](const WireField&) {})) {
      const bool begins_well = bytes.starts_with('\n');  // The tag of step_stats.
      return begins_well ? InvalidArgument("is cut off: it ends after ", bytes.size(), " bytes, within a field")
                         : InvalidArgument("is not a RunMetadata, nor any other protocol buffer");
    }
    std::vector<DeviceStats> devices;
    bool has_other_fields = false;
    ForEach(bytes, tensorflow::RunMetadata::kStepStatsFieldNumber, [&](const WireField& step) {
      Walk(step.bytes, [&](const WireField& field) {
        has_other_fields |= field.number != tensorflow::StepStats::kDevStatsFieldNumber;
        const std::string_view name = Get(field.bytes, tensorflow::DeviceStepStats::kDeviceFieldNumber).bytes;
        devices.push_back({field.bytes, name, DeviceName::Parse(name).value_or(DeviceName())});
      });
    });
    if (has_other_fields) return InvalidArgument("is not a RunMetadata. It may be a GraphDef, or a StepStats alone");
    return devices;
  }

  // TensorFlow lists a device twice: with its nodes, and with what it received.
  int DeviceNamed(std::string_view name) {
    const auto [entry, is_new] = devices_.try_emplace(name, contents_.devices.size());
    if (is_new) {
      const DeviceName parts = DeviceName::Parse(name).value_or(DeviceName());
      const DeviceName task{.job = parts.job, .task = parts.task};
      contents_.devices.push_back({name, task.empty() ? std::string(name) : ToString(task)});
    }
    return entry->second;
  }

  // Keeps the sum of all times and sizes within range, so that no sum of some of them needs a check.
  int64_t Checked(int64_t amount, int64_t unit = 1) {
    if (amount <= 0) return 0;  // TensorFlow's clocks may disagree.
    if (amount < budget_ / unit) {
      budget_ -= amount * unit;
      return amount * unit;
    }
    damage_.Update(InvalidArgument("is damaged: it has a time or size of ", amount));
    return 0;
  }

  std::string_view TensorOf(const WireField& output) {
    return Get(output.bytes, tensorflow::NodeOutput::kTensorDescriptionFieldNumber).bytes;
  }

  int64_t BytesOf(const WireField& output) {
    const WireField memory = Get(TensorOf(output), tensorflow::TensorDescription::kAllocationDescriptionFieldNumber);
    return Get(memory.bytes, tensorflow::AllocationDescription::kRequestedBytesFieldNumber).integer;
  }

  // TensorFlow's peak is that of one node, and it tells separately what the whole allocator holds.
  int64_t PeakOf(const WireField& memory) {
    using Used = tensorflow::AllocatorMemoryUsed;
    return std::max(Get(memory.bytes, Used::kPeakBytesFieldNumber).integer,
                    Get(memory.bytes, Used::kAllocatorBytesInUseFieldNumber).integer);
  }

  Record ReadRecord(std::string_view stats) {
    Record record;
    int64_t start_micros = 0;
    int64_t micros = 0;
    int64_t nanos = 0;
    Walk(stats, [&](const WireField& field) {
      switch (field.number) {
        case Stats::kNodeNameFieldNumber:
          record.name = field.bytes;
          break;
        case Stats::kTimelineLabelFieldNumber:
          record.label = field.bytes;
          break;
        case Stats::kThreadIdFieldNumber:
          record.thread = field.integer;
          break;
        case Stats::kAllStartNanosFieldNumber:
          record.start = field.integer;
          break;
        case Stats::kAllStartMicrosFieldNumber:
          start_micros = field.integer;
          break;
        case Stats::kAllEndRelNanosFieldNumber:
          nanos = field.integer;
          break;
        case Stats::kAllEndRelMicrosFieldNumber:
          micros = field.integer;
          break;
        case Stats::kMemoryFieldNumber:
          record.peak_bytes = std::max(record.peak_bytes, PeakOf(field));
          break;
        case Stats::kOutputFieldNumber:
          record.bytes += Checked(BytesOf(field));
          break;
      }
    });
    if (record.start == 0) record.start = std::clamp<int64_t>(start_micros, 0, kLimit / 1000) * 1000;
    record.start = std::clamp<int64_t>(record.start, 0, kLimit);
    record.end = record.start + (nanos != 0 ? Checked(nanos) : Checked(micros, 1000));
    return record;
  }

  std::string DescribeOutputs(std::string_view stats) {
    std::string text;
    ForEach(stats, Stats::kOutputFieldNumber, [&](const WireField& output) {
      const std::string_view tensor = TensorOf(output);
      const int64_t dtype = Get(tensor, tensorflow::TensorDescription::kDtypeFieldNumber).integer;
      Ints dims;
      ForEach(Get(tensor, tensorflow::TensorDescription::kShapeFieldNumber).bytes,
              tensorflow::TensorShapeProto::kDimFieldNumber, [&](const WireField& dim) {
                dims.push_back(Get(dim.bytes, tensorflow::TensorShapeProto::Dim::kSizeFieldNumber).integer);
              });
      const std::optional<DType> known = DTypeNumbered(dtype % kReferenceDTypeOffset);
      text += Cat(text.empty() ? "" : ", ", known ? ToString(*known) : "?", Shape(std::move(dims)));
    });
    return text;
  }

  void Add(int device, std::string_view stats) {
    const Record record = ReadRecord(stats);
    contents_.devices[device].peak_bytes = std::max(contents_.devices[device].peak_bytes, record.peak_bytes);
    if (record.name == "_TraceLimit") {
      const std::string_view note = client::ParseNodeLabel(record.name, record.label).inputs;
      int64_t count = 0;
      std::from_chars(note.data(), note.data() + note.size(), count);
      contents_.devices[device].runs_left_out += Checked(count);
      return;
    }
    origin_ = std::min(origin_, record.start);
    const auto transfer = record.name == "RecvTensor" ? client::ParseTransferLabel(record.label) : std::nullopt;
    transfer ? AddTransfer(device, record, *transfer) : AddRun(device, record, stats);
  }

  void AddRun(int device, const Record& record, std::string_view stats) {
    const auto [entry, is_new] = contents_.node_indices.try_emplace({device, record.name}, contents_.nodes.size());
    if (is_new) {
      const client::NodeLabel label = client::ParseNodeLabel(record.name, record.label);
      contents_.nodes.push_back({record.name, label.op, label.inputs, DescribeOutputs(stats), device});
    }
    contents_.runs.push_back({entry->second, record.thread, record.start, record.end, record.bytes});
  }

  void AddTransfer(int device, const Record& record, const client::TransferLabel& label) {
    const int from = DeviceNamed(label.from);
    const auto [entry, is_new] = edges_.try_emplace({from, device, label.tensor}, contents_.edges.size());
    if (is_new) contents_.edges.push_back({label.tensor, from, device});
    const int64_t bytes = record.bytes != 0 ? record.bytes : Checked(label.bytes);
    contents_.transfers.push_back({entry->second, record.start, record.end, bytes});
  }

  template <class Event>
  void CountFromOrigin(std::vector<Event>& events) {
    for (Event& event : events) {
      event.start -= origin_;
      event.end -= origin_;
      contents_.duration = std::max(contents_.duration, event.end);
    }
    std::ranges::stable_sort(events, {}, &Event::start);
  }

  static constexpr int64_t kLimit = std::numeric_limits<int64_t>::max() / 2;

  Trace::Contents& contents_;
  Status damage_;
  int64_t origin_ = kLimit;
  int64_t budget_ = kLimit;
  absl::flat_hash_map<std::string_view, int> devices_;
  absl::flat_hash_map<std::tuple<int, int, std::string_view>, int> edges_;
};

}  // namespace

StatusOr<std::shared_ptr<const Trace::Contents>> Trace::Contents::Read(std::string bytes) {
  const auto contents = std::make_shared<Contents>(Contents{std::move(bytes)});
  GM_RETURN_IF_ERROR(Reader(*contents).Read());
  return contents;
}

}  // namespace graphmill
