#include "master/watchdog.h"

#include <spdlog/spdlog.h>

#include "master/step_text.h"

namespace graphmill::master {
namespace {

constexpr int kRoundsOfPatience = 4;

}  // namespace

void Watchdog::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  timer_ = nullptr;
}

void Watchdog::SetTimer() {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  timer_ = home_.loop.After(patience_ / kRoundsOfPatience, [this] {
    Inspection::Start(home_, [this, hold = home_.loop.hold()](const std::vector<Inspection::Finding>& findings) {
      Judge(findings);
      awake_ = false;
      if (home_.steps.size() > 0) Wake();
    });
  });
}

void Watchdog::Judge(const std::vector<Inspection::Finding>& findings) {
  std::map<std::string, Sighting> before = std::exchange(sightings_, {});
  for (const auto& [step, progress] : findings) {
    const auto earlier = before.find(step.id());
    Sighting& sighting = sightings_[step.id()] = earlier != before.end() ? earlier->second : Sighting();
    const bool quiet = earlier != before.end() && progress == sighting.progress && !step.awaits_client();
    sighting.progress = progress;
    sighting.quiet_rounds = quiet ? sighting.quiet_rounds + 1 : 0;
    if (sighting.quiet_rounds < kRoundsOfPatience || std::exchange(sighting.logged, true)) continue;
    spdlog::warn(Cat("No progress for ", std::chrono::duration<double>(patience_).count(), " s in ", Headline(step),
                     ": ", Join(Doings(step), "; ")));
  }
}

}  // namespace graphmill::master
