# GRAPHMILL_SANITIZER=address builds with AddressSanitizer, UBSan and libFuzzer's counters, and =thread with
# ThreadSanitizer. Both need clang, and keep assertions. Include this after the last target.

# The targets of `folder` and of the folders in it that compile something.
function(graphmill_compiled_targets folder result)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(FILTER targets EXCLUDE REGEX "_generated$")
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${children})
    graphmill_compiled_targets(${child} more)
    list(APPEND targets ${more})
  endforeach()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

set(sanitize -fsanitize=${GRAPHMILL_SANITIZER})
if(GRAPHMILL_SANITIZER STREQUAL address)
  set(sanitize -fsanitize=address,undefined -fno-sanitize=vptr,function) # Those two need the C++ runtime.
endif()

graphmill_compiled_targets(${PROJECT_SOURCE_DIR} targets)
foreach(target ${targets})
  target_compile_options(${target} PRIVATE ${sanitize} -UNDEBUG -gline-tables-only -fno-omit-frame-pointer)
  target_compile_options(${target} PRIVATE -Wno-pass-failed) # Instrumented loops cannot be vectorised.
  # The sanitizers' C++ runtime has an operator new that aborts where it should throw std::bad_alloc. Only the C
  # driver leaves it out.
  target_link_options(${target} PRIVATE ${sanitize} --driver-mode=gcc -lstdc++ -lm -fuse-ld=lld)

  # Instrumented code is slow to compile, so only what works on each element is optimised.
  if(target MATCHES "^graphmill_(common|loops_.*|stand_in)$")
    target_compile_options(${target} PRIVATE -O1)
  else()
    target_compile_options(${target} PRIVATE -O0)
  endif()
  if(GRAPHMILL_SANITIZER STREQUAL address AND target MATCHES "^graphmill_(common|kernels|compiler|worker|master)$")
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()

  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  if(count GREATER 6)
    target_precompile_headers(
      ${target} PRIVATE <chrono> <filesystem> <functional> <map> <mutex> <random> <span> <thread> <variant>
      <absl/container/flat_hash_map.h> <absl/status/statusor.h> <absl/strings/str_split.h> <google/protobuf/message.h>
      <google/protobuf/map_field_inl.h>)
    if(target MATCHES "_test$")
      target_precompile_headers(${target} PRIVATE <gmock/gmock.h>)
    endif()
  endif()
endforeach()
# The .npy parser is fuzzed without the rest of its library.
if(GRAPHMILL_SANITIZER STREQUAL address)
  set_source_files_properties(cli/npy.cc DIRECTORY tests/fuzz PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link
                                                                         SKIP_PRECOMPILE_HEADERS ON)
endif()
# Its own flags differ from those of the precompiled header.
set_source_files_properties(kernels/state/update_loops.cc DIRECTORY kernels PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
