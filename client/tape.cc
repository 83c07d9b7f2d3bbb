#include <absl/cleanup/cleanup.h>

#include "client/internal/backpropagation.h"
#include "client/internal/context.h"
#include "client/internal/dispatch.h"

namespace graphmill {

struct GradientTape::Record {
  bool Follows(const Value& value) const {
    return followed.contains(value.id()) || (value.dtype() == DType::kResource && CanHaveGradient(value.data()));
  }

  // `followed` goes by address, so these keep its values alive.
  Values watched;
  std::vector<Call> calls;
  absl::flat_hash_set<const void*> followed;
  bool paused = false;
};

namespace {

thread_local std::vector<GradientTape::Record*> tapes;

}  // namespace

GradientTape::GradientTape() : record_(std::make_unique<Record>()) { tapes.push_back(record_.get()); }

GradientTape::~GradientTape() { std::erase(tapes, record_.get()); }

void GradientTape::Watch(const Value& value) {
  if (value.is_eager() && record_->followed.insert(value.id()).second) record_->watched.push_back(value);
}

std::vector<Gradient> GradientTape::SparseGradients(const Values& ys, const std::vector<Source>& xs,
                                                    const Operands& weights, Location where) {
  if (!IsEager()) return graphmill::SparseGradients(ys, xs, weights, where);
  for (const Source& x : xs) {
    if (x.value.is_eager() && !record_->Follows(x.value)) {
      internal::Fail(
          FailedPrecondition("The tape has not followed a value that it is asked about. Watch it before using it"),
          where);
    }
  }
  record_->paused = true;
  const absl::Cleanup resume = [this] { record_->paused = false; };
  return internal::Differentiate(ys, xs, weights, &record_->calls, where);
}

Values GradientTape::Gradients(const Values& ys, const std::vector<Source>& xs, const Operands& weights,
                               Location where) {
  return internal::Densely(SparseGradients(ys, xs, weights, where), where);
}

namespace internal {

bool AnyTapeIsRecording() { return !tapes.empty(); }

void RecordOnTapes(BoundOp bound, const Outputs& outputs) {
  std::optional<Call> call;
  for (GradientTape::Record* tape : tapes) {
    if (tape->paused || outputs.empty() ||
        std::ranges::none_of(bound.inputs, [&](const Value& input) { return tape->Follows(input); }))
      continue;
    if (!call) {
      const auto& overrides = CurrentContext().gradient_rules;
      const auto chosen = overrides.find(bound.op.name);
      std::string rule = chosen != overrides.end() ? chosen->second : bound.op.name;
      call.emplace(std::make_shared<kernels::Operation>(std::move(bound.op)), std::move(rule),
                   Values(bound.inputs.begin(), bound.inputs.end()), Values(outputs.begin(), outputs.end()), nullptr);
    }
    tape->calls.push_back(*call);
    for (const Value& output : outputs) tape->followed.insert(output.id());
  }
}

}  // namespace internal
}  // namespace graphmill
