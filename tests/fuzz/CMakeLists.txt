set(inputs ${PROJECT_BINARY_DIR}/generated/tests/fuzz/inputs.pb)
add_custom_command(
  OUTPUT ${inputs}.cc ${inputs}.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} -I graphmill/protos=${PROJECT_SOURCE_DIR}/protos
          --cpp_out ${PROJECT_BINARY_DIR}/generated
          ${CMAKE_CURRENT_SOURCE_DIR}/inputs.proto
  DEPENDS inputs.proto)
add_custom_target(graphmill_fuzz_generated DEPENDS ${inputs}.h)
add_dependencies(graphmill_generated graphmill_fuzz_generated)

add_library(graphmill_fuzz_targets STATIC ${inputs}.cc choices.cc files.cc ops.cc samples.cc tasks.cc values.cc
                                          ${PROJECT_SOURCE_DIR}/cli/npy.cc)
target_link_libraries(graphmill_fuzz_targets PUBLIC graphmill_test_support graphmill_master)

add_executable(fuzz_test seeds_test.cc)
target_link_libraries(fuzz_test graphmill_fuzz_targets GTest::gmock_main)
gtest_discover_tests(fuzz_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)

# Only clang can link this, with GRAPHMILL_SANITIZER=address.
add_executable(fuzz EXCLUDE_FROM_ALL main.cc mutator.cc)
target_link_libraries(fuzz graphmill_fuzz_targets)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer -Wl,--wrap=sched_yield -Wl,--wrap=_ZN9graphmill13AllocateLargeEm
                    -Wl,--wrap=_ZN9graphmill9FreeLargeEPvm)
