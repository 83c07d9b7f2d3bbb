#pragma once

#include <cstdio>

#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace graphmill::test {

// Uses the command from a shell, as its users do.
class FromAShell : public testing::Test {
 protected:
  // All that `script` prints, and then "exit N". It can wait on the FIFO `sync`. Every process that it starts holds the
  // pipe that is read here, so this returns only once they have all ended.
  std::string Shell(const std::string& script) const {
    const std::string prologue =
        Cat("exec 2>&1; cd '", folder_.path(), "'; rm -f sync; mkfifo sync\n",
            "unset TF_CONFIG GRAPHMILL_TARGET; PATH=$(dirname '" GRAPHMILL_PROGRAM "'):$PATH\n");
    const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(Cat(prologue, script, "\necho exit $?").c_str(), "r"),
                                                     pclose);
    std::string output;
    for (int byte = 0; (byte = std::fgetc(pipe.get())) != EOF;) output += static_cast<char>(byte);
    return output;
  }

  static testing::Matcher<std::string> Says(const std::string& phrase, int exit_code) {
    return testing::AllOf(testing::HasSubstr(phrase), testing::EndsWith(Cat("exit ", exit_code, "\n")));
  }

  const ScratchFolder folder_;
};

}  // namespace graphmill::test
