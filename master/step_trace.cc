#include "master/step_trace.h"

#include <array>
#include <map>
#include <set>

#include <google/protobuf/wire_format_lite.h>

#include "common/turn.h"
#include "master/clock_offsets.h"
#include "worker/peer.h"
#include "worker/trace.h"

namespace graphmill::master {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedOutputStream;
using tensorflow::NodeExecStats;
using Share = StepTrace::Share;

// Leaves half of the largest message to the fetches.
constexpr size_t kMaxBytes = size_t{1} << 30;
constexpr int kSlowRuns = 2048;
constexpr int kNoSender = -1;

// The fields of two messages, one after the other, are those of their union. So a message is written from its parts,
// and the part that many runs share is only copied.
template <class... Parts>
void AppendField(int number, std::string& bytes, const Parts&... parts) {
  std::array<uint8_t, 16> head;
  uint8_t* end = WireFormatLite::WriteTagToArray(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED, head.data());
  end = CodedOutputStream::WriteVarint64ToArray((parts.size() + ...), end);
  bytes.append(reinterpret_cast<const char*>(head.data()), end - head.data());
  (bytes.append(parts), ...);
}

// The fields of a NodeExecStats that say when it ran.
class Times {
 public:
  Times(int64_t start, int64_t end) {
    uint8_t* next = bytes_.data();
    const auto write = [&](int number, int64_t value) {
      if (value != 0) next = WireFormatLite::WriteInt64ToArray(number, value, next);
    };
    const int64_t micros = end / 1000 - start / 1000;  // So that rounding never puts an end after a later start.
    write(NodeExecStats::kAllStartMicrosFieldNumber, start / 1000);
    write(NodeExecStats::kOpEndRelMicrosFieldNumber, micros);
    write(NodeExecStats::kAllEndRelMicrosFieldNumber, micros);
    write(NodeExecStats::kAllStartNanosFieldNumber, start);
    write(NodeExecStats::kOpEndRelNanosFieldNumber, end - start);
    write(NodeExecStats::kAllEndRelNanosFieldNumber, end - start);
    size_ = next - bytes_.data();
  }

  std::string_view bytes() const { return {reinterpret_cast<const char*>(bytes_.data()), size_}; }

 private:
  std::array<uint8_t, 72> bytes_;
  size_t size_;
};

int GpuOf(const link::Trace::Kind& kind) { return kind.has_gpu() ? kind.gpu() : compiler::kNoGpu; }

class Writer {
 public:
  explicit Writer(const std::vector<Share>& shares) : shares_(shares) {
    std::map<TaskId, int> positions;
    for (const Share& share : shares) {
      positions.emplace(share.task, devices_.size());
      devices_.push_back(ToString(share.task.cpu()));
    }
    for (const Share& share : shares) {
      std::vector<int>& senders = senders_.emplace_back();
      for (const link::Trace::Kind& kind : share.trace.kinds()) {
        senders.push_back(kind.has_transfer() ? positions[worker::FromProto(kind.transfer().from())] : kNoSender);
      }
    }
    offsets_ = EstimateOffsets();
  }

  std::string Write() const {
    std::string bytes;
    for (int device = 0; device < shares_.size(); ++device) {
      std::set<int> gpus;
      for (const link::Trace::Kind& kind : shares_[device].trace.kinds()) gpus.insert(GpuOf(kind));
      for (const int gpu : gpus) {
        AppendField(tensorflow::StepStats::kDevStatsFieldNumber, bytes,
                    DeviceStats(device, gpu, kMaxBytes / shares_.size() / gpus.size()));
      }
    }
    return bytes;
  }

 private:
  std::vector<int64_t> EstimateOffsets() const {
    ClockOffsets clocks(static_cast<int>(shares_.size()));
    for (int device = 0; device < shares_.size(); ++device) {
      const link::Trace& trace = shares_[device].trace;
      clocks.AddMessage(0, shares_[device].launched, device, trace.began());
      clocks.AddMessage(device, trace.ended(), 0, shares_[device].reported);
      for (int run = 0; run < trace.run_kinds_size(); ++run) {
        const int sender = senders_[device][trace.run_kinds(run)];
        if (sender != kNoSender) clocks.AddMessage(sender, trace.run_starts(run), device, trace.run_ends(run));
      }
    }
    return clocks.Estimate();
  }

  std::string DeviceStats(int device, int gpu, size_t room) const {
    constexpr int kRunField = tensorflow::DeviceStepStats::kNodeStatsFieldNumber;
    const link::Trace& trace = shares_[device].trace;
    size_t expected = 0;
    for (const uint32_t kind : trace.run_kinds()) expected += trace.kinds(kind).stats().size() + sizeof(Times);
    std::string bytes;
    bytes.reserve(std::min(expected, room));
    AppendField(tensorflow::DeviceStepStats::kDeviceFieldNumber, bytes, ToString(shares_[device].task.device(gpu)));

    NodeExecStats last;  // What only the task's last entry has.
    tensorflow::AllocatorMemoryUsed& memory = *last.add_memory();
    memory.set_allocator_name(worker::Trace::kAllocatorName);
    memory.set_peak_bytes(trace.peak_bytes());

    int run = 0;
    int64_t end = 0;
    for (std::string rest; run < trace.run_kinds_size() && bytes.size() < room; ++run, rest.clear()) {
      const link::Trace::Kind& kind = trace.kinds(trace.run_kinds(run));
      if (GpuOf(kind) != gpu) continue;
      const int sender = senders_[device][trace.run_kinds(run)];
      end = trace.run_ends(run) - offsets_[device];
      const int64_t start = std::min(end, trace.run_starts(run) - offsets_[sender != kNoSender ? sender : device]);
      if (sender != kNoSender) {
        AppendField(NodeExecStats::kTimelineLabelFieldNumber, rest,
                    Label(kind.transfer(), end - start, sender, device));
      }
      if (run + 1 == trace.run_kinds_size() && trace.left_out() == 0) last.AppendToString(&rest);
      AppendField(kRunField, bytes, kind.stats(), Times(start, end).bytes(), rest);
    }

    if (const int64_t left_out = trace.left_out() + trace.run_kinds_size() - run; left_out > 0) {
      last.set_node_name("_TraceLimit");
      last.set_timeline_label(Cat("_TraceLimit = NoOp(", left_out, " later runs of nodes are left out)"));
      AppendField(kRunField, bytes, last.SerializeAsString(), Times(end, end).bytes());
    }
    return bytes;
  }

  // As TensorFlow's server labels a transfer, with the rate in megabits.
  std::string Label(const link::Trace::Transfer& transfer, int64_t nanos, int from, int to) const {
    const auto tenths = static_cast<int64_t>(8e4 * static_cast<double>(transfer.bytes()) / std::max<double>(nanos, 1));
    return Cat("[", transfer.bytes(), "B] [", tenths / 10, ".", tenths % 10, "Mb/s] ", transfer.tensor(), " from ",
               devices_[from], " to ", devices_[to]);
  }

  const std::vector<Share>& shares_;
  std::vector<std::string> devices_;
  std::vector<std::vector<int>> senders_;  // By device and kind of run.
  std::vector<int64_t> offsets_;
};

}  // namespace

Status StepTrace::Check(const link::Trace& trace) {
  const int runs = trace.run_kinds_size();
  const bool whole = trace.run_starts_size() == runs && trace.run_ends_size() == runs &&
                     std::ranges::all_of(trace.run_kinds(), [&](uint32_t kind) { return kind < trace.kinds_size(); });
  return whole ? OkStatus() : Internal("The trace is malformed");
}

std::string StepTrace::Serialize() const {
  if (empty()) return {};
  const auto is_long = [](const Share& share) { return share.trace.run_kinds_size() >= kSlowRuns; };
  if (std::ranges::any_of(shares_, is_long)) BeforeSlowWork();
  return Writer(shares_).Write();
}

tensorflow::StepStats StepTrace::ToProto() const {
  tensorflow::StepStats stats;
  stats.ParseFromString(Serialize());
  return stats;
}

}  // namespace graphmill::master
