// The op behind Dataset.list_files.

#include <fnmatch.h>

#include <absl/strings/str_split.h>

#include "common/turn.h"
#include "kernels/data/families.h"
#include "kernels/io/folder.h"

namespace graphmill::kernels::data {
namespace {

// Adds the paths in `folder`, which is empty or ends with a slash, whose names match `pattern`.
Status AddMatches(const FileAccess& files, const std::string& folder, const std::string& pattern,
                  std::vector<std::string>& paths) {
  const StatusOr<Folder> opened = Folder::Around(files, folder + "*");
  if (absl::IsNotFound(opened.status()) || absl::IsFailedPrecondition(opened.status())) return OkStatus();
  GM_RETURN_IF_ERROR(opened.status());
  GM_ASSIGN_OR_RETURN(const std::vector<std::string> names, opened->SuffixesOf(""));
  for (const std::string& name : names) {
    const bool matches = name == "." || name == ".." ? name == pattern : fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    if (matches) paths.push_back(folder + name);
  }
  return OkStatus();
}

StatusOr<std::vector<std::string>> Glob(const FileAccess& files, const std::string& pattern) {
  // The folders before the first wildcard are not listed, since they may lie above those that the task may read.
  const size_t fixed = pattern.rfind('/', pattern.find_first_of("*?[\\")) + 1;
  std::vector<std::string> paths = {pattern.substr(0, fixed)};
  const char* separator = "";
  for (const absl::string_view part :
       absl::StrSplit(absl::string_view(pattern).substr(fixed), '/', absl::SkipEmpty())) {
    for (const std::string& folder : std::exchange(paths, {}))
      GM_RETURN_IF_ERROR(AddMatches(files, folder + separator, std::string(part), paths));
    separator = "/";
  }
  return paths;
}

Status MatchingFiles(KernelContext& c) {
  if (c.input(0).rank() > 1) return InvalidArgument("The patterns must be a scalar or a vector, not ", c.shape(0));
  BeforeSlowWork();
  std::vector<std::string> all;
  for (const std::string& pattern : c.input(0).elements<std::string>()) {
    if (pattern.empty()) continue;
    GM_ASSIGN_OR_RETURN(const std::vector<std::string> paths, Glob(c.step().session().files, pattern));
    all.insert(all.end(), paths.begin(), paths.end());
  }
  std::ranges::sort(all);
  std::ranges::move(all, c.AllocateOutput(0, {std::ssize(all)}).data<std::string>());
  return OkStatus();
}

}  // namespace

void AddMatchingFiles(OpRegistry& ops) {
  ops.Add("MatchingFiles(pattern: string) -> (filenames: string)")
      .Stateful()
      .StaticShape([](const ShapeContext&) { return Shape::UnknownDims(1); })
      .Kernel(MatchingFiles);
}

}  // namespace graphmill::kernels::data
