#include "common/memory.h"

#include <map>
#include <thread>

#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

TEST(Memory, OnlyAThreadThatIsAtWorkIsRefusedAnObject) {
  std::thread([] {
    EXPECT_TRUE(HasRoomForObject(2 * MemoryLimit()));
    BeginNewWork();
    EXPECT_FALSE(HasRoomForObject(2 * MemoryLimit()));
  }).join();
}

TEST(MemoryCgroup, IsTheOneWithTheLowestLimitOnTheWayUp) {
  struct Case {
    std::string memberships;
    std::map<std::string, std::string> files;
    int64_t limit;
    int64_t held;
  };
  const Case cases[] = {
      {"0::/pod/task",
       {{"pod/task/memory.max", "max"}, {"pod/memory.max", "900"}, {"pod/memory.stat", "anon 70\nfile 500\nshmem 7"}},
       900,
       77},
      {"0::/pod/task", {{"pod/task/memory.max", "800"}, {"pod/memory.max", "900"}}, 800, 0},
      {"5:cpu:/other\n4:memory:/docker/id\n0::/",
       {{"memory/memory.limit_in_bytes", "700"}, {"memory/memory.stat", "rss 1\ntotal_rss 60\ntotal_shmem 6"}},
       700,
       66},
      {"0::/", {{"memory.max", "max"}}, 0, 0},
  };
  for (const Case& c : cases) {
    const ScratchFolder root;
    const auto write = [&](const std::filesystem::path& file, const std::string& text) {
      std::filesystem::create_directories(root.path(file.parent_path()));
      root.Write(file, text + "\n");
    };
    write("proc/self/cgroup", c.memberships);
    for (const auto& [file, text] : c.files) write("sys/fs/cgroup/" + file, text);
    const std::optional<MemoryCgroup> found = MemoryCgroup::Find(root.path());
    EXPECT_EQ(found ? found->limit : 0, c.limit) << c.memberships;
    EXPECT_EQ(found ? found->BytesHeld() : 0, c.held) << c.memberships;
  }
}

}  // namespace
}  // namespace graphmill::test
