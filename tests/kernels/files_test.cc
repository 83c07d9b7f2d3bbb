#include <sys/stat.h>

#include <filesystem>

#include <gmock/gmock.h>

#include "kernels/file_access.h"
#include "kernels/io/checksum.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::kernels {
namespace {

using test::FailsWith;
using test::Must;

TEST(FileAccess, ReachesItsFolderByRelativeAndAbsolutePaths) {
  const test::ScratchFolder folder;
  std::filesystem::create_directory(folder.path("inner"));
  folder.Write("file", "text");
  const FileAccess access = Must(FileAccess::Within(folder.path()));
  for (const std::string& path : {std::string("file"), folder.path("file"), folder.path("inner/../file")}) {
    EXPECT_EQ(Must(Must(access.Open(path, O_RDONLY)).ReadToEnd()), "text") << path;
  }
  EXPECT_THAT(access.Open("missing", O_RDONLY), FailsWith(absl::StatusCode::kNotFound, "missing"));
}

TEST(FileAccess, StaysInItsFolderWhateverDotsOrLinksSay) {
  const test::ScratchFolder outer;
  const std::string secret = outer.Write("data_secret", "text");
  std::filesystem::create_directory(outer.path("data"));
  std::filesystem::create_symlink(secret, outer.path("data/absolute"));
  std::filesystem::create_symlink("..", outer.path("data/up"));
  const FileAccess access = Must(FileAccess::Within(outer.path("data")));
  for (const std::string& path :
       {secret, outer.path("data/../data_secret"), std::string("absolute"), std::string("up/new")}) {
    EXPECT_THAT(access.Open(path, O_RDWR | O_CREAT), FailsWith(absl::StatusCode::kPermissionDenied, "outside")) << path;
  }
  EXPECT_THAT(FileAccess::None().Open(secret, O_RDONLY), FailsWith(absl::StatusCode::kPermissionDenied, "--data-dir"));
}

TEST(FileAccess, RefusesWhatCouldHangAStep) {
  const test::ScratchFolder folder;
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  EXPECT_THAT(FileAccess().Open(folder.path("pipe"), O_RDONLY),
              FailsWith(absl::StatusCode::kFailedPrecondition, "not a regular file"));
}

TEST(Checksums, MatchTheStandardCheckValueInAnyNumberOfPieces) {
  EXPECT_EQ(Crc32c("123456789"), 0xe3069283);
  EXPECT_EQ(Crc32c("6789", Crc32c("12345")), 0xe3069283);
  EXPECT_EQ(Crc32c(""), 0);
}

}  // namespace
}  // namespace graphmill::kernels
