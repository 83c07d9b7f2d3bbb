#include <functional>
#include <ostream>
#include <queue>

#include "cli/page_source.h"
#include "cli/stats.h"

namespace graphmill::cli {
namespace {

template <class T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

// Puts each event in the first lane that is free. Threads would not do as lanes: one may have several waiting nodes.
class Lanes {
 public:
  // Events must come in the order of their starts.
  template <class Event>
  int Take(const Event& event) {
    for (; !taken_.empty() && taken_.top().first <= event.start; taken_.pop()) free_.push(taken_.top().second);
    if (free_.empty()) free_.push(size());
    const int lane = free_.top();
    free_.pop();
    taken_.emplace(event.end, lane);
    return lane;
  }

  int size() const { return taken_.size() + free_.size(); }

 private:
  MinHeap<std::pair<int64_t, int>> taken_;  // Until when, and which.
  MinHeap<int> free_;
};

// Writes the Trace Event Format, with a process for each device.
class ChromeWriter {
 public:
  ChromeWriter(const Trace& trace, std::ostream& out)
      : trace_(trace), run_lanes_(trace.devices().size()), transfer_lanes_(trace.devices().size()), json_(out) {}

  void Write(const CriticalPath& path) {
    json_.Open('{').Field("displayTimeUnit", "ns").Key("traceEvents").Open('[');
    for (const Trace::Run& run : trace_.runs()) WriteRun(run);
    for (int id = 0; const Trace::Transfer& transfer : trace_.transfers()) WriteTransfer(transfer, id++);
    for (int device = 0; device < trace_.devices().size(); ++device) NameTracks(device);
    WritePath(path);
    json_.Close().Close();
  }

 private:
  // The tracks of a device, as thread ids.
  static constexpr int kFirstRunLane = 1;
  static constexpr int kSent = 10'000'000;
  static constexpr int kArrived = kSent + 1;
  static constexpr int kFirstTransferLane = kSent + 2;

  void Micros(std::string_view key, int64_t nanos) {
    json_.Key(key).Raw(Cat(nanos / 1000, ".", absl::Dec(nanos % 1000, absl::kZeroPad3)));
  }

  // These leave the event open.
  JsonWriter& Event(std::string_view phase, std::string_view name, int device, int track) {
    return json_.Open('{').Field("ph", phase).Field("name", name).Field("pid", device + 1).Field("tid", track);
  }
  JsonWriter& Slice(std::string_view name, int device, int track, int64_t start, int64_t end) {
    Event("X", name, device, track);
    Micros("ts", start);
    Micros("dur", end - start);
    return json_;
  }

  void Name(std::string_view what, int device, int track, std::string_view name) {
    Event("M", what, device, track).Key("args").Open('{').Field("name", name).Close().Close();
  }

  void WriteRun(const Trace::Run& run) {
    const Trace::Node& node = trace_.nodes()[run.node];
    Slice(node.name, node.device, kFirstRunLane + run_lanes_[node.device].Take(run), run.start, run.end);
    json_.Field("cat", node.op).Key("args").Open('{').Field("thread", run.thread).Field("bytes", run.bytes);
    json_.Close().Close();
  }

  // An arrow can only join two slices, so each end gets a slice of a nanosecond.
  void WriteArrowEnd(std::string_view phase, std::string_view tensor, int device, int track, int64_t time, int id) {
    Slice(tensor, device, track, time, time + 1).Close();
    Event(phase, tensor, device, track).Field("cat", "transfer").Field("id", id).Field("bp", "e");
    Micros("ts", time);
    json_.Close();
  }

  void WriteTransfer(const Trace::Transfer& transfer, int id) {
    const auto [tensor, from, to] = trace_.edges()[transfer.edge];
    Slice(tensor, to, kFirstTransferLane + transfer_lanes_[to].Take(transfer), transfer.start, transfer.end);
    json_.Field("cat", "transfer").Key("args").Open('{').Field("from", trace_.devices()[from].name);
    json_.Field("bytes", transfer.bytes).Close().Close();
    WriteArrowEnd("s", tensor, from, kSent, transfer.start, id);
    WriteArrowEnd("f", tensor, to, kArrived, transfer.end, id);
  }

  void NameTracks(int device) {
    Name("process_name", device, 0, trace_.devices()[device].name);
    for (int lane = 0; lane < run_lanes_[device].size(); ++lane) {
      Name("thread_name", device, kFirstRunLane + lane, "Nodes");
    }
    Name("thread_name", device, kSent, "Sent");
    Name("thread_name", device, kArrived, "Arrived");
    for (int lane = 0; lane < transfer_lanes_[device].size(); ++lane) {
      Name("thread_name", device, kFirstTransferLane + lane, "In transit");
    }
  }

  void WritePath(const CriticalPath& path) {
    const int process = trace_.devices().size();
    Name("process_name", process, 0, "Critical path");
    Lanes lanes;
    const auto write = [&](std::string_view name, const auto& event) {
      Slice(name, process, kFirstRunLane + lanes.Take(event), event.start, event.end).Close();
    };
    for (const auto [is_transfer, index] : path.events) {
      if (is_transfer) {
        const Trace::Transfer& transfer = trace_.transfers()[index];
        write(Cat("Transfer of ", trace_.edges()[transfer.edge].tensor), transfer);
      } else {
        write(trace_.nodes()[trace_.runs()[index].node].name, trace_.runs()[index]);
      }
    }
  }

  const Trace& trace_;
  std::vector<Lanes> run_lanes_;
  std::vector<Lanes> transfer_lanes_;
  JsonWriter json_;
};

// What page/model.js reads.
void WritePageData(const Report& report, std::string_view title, std::ostream& out) {
  const Trace& trace = report.trace;
  JsonWriter json(out);
  WriteJson(report, json.Open('{').Field("title", title).Key("stats"));
  json.Key("events").Open('[');
  const auto write = [&](int series, Lanes& lanes, const auto& event) {
    json.Value(series).Value(lanes.Take(event)).Value(event.start).Value(event.end - event.start).Value(event.bytes);
  };
  std::vector<Lanes> run_lanes(trace.devices().size());
  for (const Trace::Run& run : trace.runs()) write(run.node, run_lanes[trace.nodes()[run.node].device], run);
  std::vector<Lanes> transfer_lanes(trace.devices().size());
  for (const Trace::Transfer& transfer : trace.transfers()) {
    write(trace.nodes().size() + transfer.edge, transfer_lanes[trace.edges()[transfer.edge].to], transfer);
  }
  json.Close().Key("path").Open('[');
  for (const auto [is_transfer, index] : report.path.events)
    json.Value(index + (is_transfer ? trace.runs().size() : 0));
  json.Close().Close();
}

}  // namespace

void WriteChromeTrace(const Report& report, std::ostream& out) { ChromeWriter(report.trace, out).Write(report.path); }

void WritePage(const Report& report, std::string_view title, std::ostream& out) {
  constexpr std::string_view kDataElement = R"(<script id="data" type="application/json">)";
  const size_t inside = kPageSource.find(kDataElement) + kDataElement.size();
  out << kPageSource.substr(0, inside);
  WritePageData(report, title, out);
  out << kPageSource.substr(inside);
}

}  // namespace graphmill::cli
