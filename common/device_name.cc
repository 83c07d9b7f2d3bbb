#include "common/device_name.h"

#include <algorithm>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

namespace graphmill {
namespace {

bool ReadWord(absl::string_view text, std::optional<std::string>& word) {
  word = text == "*" ? std::nullopt : std::optional(std::string(text));
  return !word || IsJobName(*word);
}

bool ReadNumber(absl::string_view text, std::optional<int>& number) {
  number.reset();
  return text == "*" || (std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number.emplace()));
}

bool IsLegacyType(absl::string_view word) { return word == "cpu" || word == "CPU" || word == "gpu" || word == "GPU"; }

bool ReadPart(absl::string_view part, DeviceName& name) {
  std::vector<absl::string_view> fields = absl::StrSplit(part, ':');
  if (IsLegacyType(fields[0])) fields.insert(fields.begin(), "device");
  if (fields.size() < 2) return false;
  if (fields[0] == "device" && fields.size() <= 3) {
    const std::string type = IsLegacyType(fields[1]) ? absl::AsciiStrToUpper(fields[1]) : std::string(fields[1]);
    return ReadWord(type, name.type) && ReadNumber(fields.size() == 3 ? fields[2] : "*", name.id);
  }
  if (fields.size() != 2) return false;
  if (fields[0] == "job") return ReadWord(fields[1], name.job);
  if (fields[0] == "replica") return ReadNumber(fields[1], name.replica);
  return fields[0] == "task" && ReadNumber(fields[1], name.task);
}

template <class T>
bool Agree(const std::optional<T>& a, const std::optional<T>& b) {
  return !a || !b || *a == *b;
}

template <class T>
void Fill(std::optional<T>& part, const std::optional<T>& from) {
  if (!part) part = from;
}

}  // namespace

StatusOr<DeviceName> DeviceName::Parse(std::string_view text) {
  DeviceName name;
  for (const absl::string_view part : absl::StrSplit(ToAbsl(text), '/', absl::SkipEmpty())) {
    if (!ReadPart(part, name)) {
      return InvalidArgument("Malformed device specification '", text, "': cannot read '", part,
                             "'. A full one looks like /job:worker/task:0/device:CPU:0");
    }
  }
  return name;
}

bool DeviceName::TaskAgreesWith(const DeviceName& other) const {
  return Agree(job, other.job) && Agree(replica, other.replica) && Agree(task, other.task);
}

bool DeviceName::AgreesWith(const DeviceName& other) const {
  return TaskAgreesWith(other) && Agree(type, other.type) && Agree(id, other.id);
}

DeviceName DeviceName::FilledFrom(const DeviceName& other) const {
  // A task number means nothing in another job, nor a device number for another type.
  DeviceName filled = *this;
  if (Agree(job, other.job)) {
    Fill(filled.job, other.job);
    Fill(filled.replica, other.replica);
    Fill(filled.task, other.task);
  }
  if (Agree(type, other.type)) {
    Fill(filled.type, other.type);
    Fill(filled.id, other.id);
  }
  return filled;
}

std::string ToString(const DeviceName& name) {
  std::string text;
  if (name.job) absl::StrAppend(&text, "/job:", *name.job);
  if (name.replica) absl::StrAppend(&text, "/replica:", *name.replica);
  if (name.task) absl::StrAppend(&text, "/task:", *name.task);
  if (name.type || name.id)
    absl::StrAppend(&text, "/device:", name.type.value_or("*"), ":", name.id ? Cat(*name.id) : "*");
  return text;
}

bool IsJobName(std::string_view name) {
  return !name.empty() && absl::ascii_isalpha(name[0]) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

}  // namespace graphmill
