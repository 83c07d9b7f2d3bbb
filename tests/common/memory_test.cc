#include "common/memory.h"

#include <map>
#include <thread>

#include "common/cgroup.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {
namespace {

void MakeCgroups(const ScratchFolder& root, const std::string& memberships,
                 const std::map<std::string, std::string>& files) {
  const auto write = [&](const std::filesystem::path& file, const std::string& text) {
    std::filesystem::create_directories(root.path(file.parent_path()));
    root.Write(file, text + "\n");
  };
  write("proc/self/cgroup", memberships);
  for (const auto& [file, text] : files) write("sys/fs/cgroup/" + file, text);
}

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
    MakeCgroups(root, c.memberships, c.files);
    const std::optional<MemoryCgroup> found = MemoryCgroup::Find(root.path());
    EXPECT_EQ(found ? found->limit : 0, c.limit) << c.memberships;
    EXPECT_EQ(found ? found->BytesHeld() : 0, c.held) << c.memberships;
  }
}

TEST(CgroupCores, FollowTheLowestQuotaOnTheWayUp) {
  const auto cores = [](const std::string& memberships, const std::map<std::string, std::string>& files) {
    const ScratchFolder root;
    MakeCgroups(root, memberships, files);
    return CgroupCores(root.path());
  };
  EXPECT_EQ(cores("0::/job/step", {{"job/step/cpu.max", "max 100000"}, {"job/cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(cores("0::/job/step", {{"job/step/cpu.max", "5000 100000"}, {"job/cpu.max", "250000 100000"}}), 1);
  EXPECT_EQ(cores("5:cpuset:/\n4:cpu,cpuacct:/docker/id",
                  {{"cpu,cpuacct/cpu.cfs_quota_us", "200000"}, {"cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            2);
  EXPECT_EQ(cores("4:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}), std::nullopt);
}

}  // namespace
}  // namespace graphmill::test
