find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Tests wait on the compiler far longer than on themselves, so they are not optimised.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(graphmill_test_support STATIC ${support})
target_link_libraries(graphmill_test_support PUBLIC graphmill_kernels GTest::gmock)

# One binary for each folder, which tests the library of the same name.
foreach(folder common kernels compiler worker master client cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test graphmill_test_support graphmill_${folder} GTest::gmock_main)
    gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
  endif()
endforeach()

set_source_files_properties(kernels/io/checkpoint_test.cc client/saving_test.cc cli/saved_model_test.cc
                            PROPERTIES COMPILE_DEFINITIONS GRAPHMILL_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
# For kernels/io/failing_disk.h.
foreach(call write fsync mkdirat linkat renameat unlinkat)
  target_link_options(kernels_test PRIVATE -Wl,--wrap=${call})
endforeach()

# These start real tasks.
foreach(folder master client cli)
  if(TARGET ${folder}_test)
    target_link_libraries(${folder}_test graphmill_client)
    add_dependencies(${folder}_test graphmill)
    target_compile_definitions(${folder}_test PRIVATE GRAPHMILL_PROGRAM="$<TARGET_FILE:graphmill>"
                                                      GRAPHMILL_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
  endif()
endforeach()

if(TARGET placement_example)
  add_test(NAME Examples.PlacementShowsTheArrayWithItsFirstWrite COMMAND placement_example)
  set_tests_properties(
    Examples.PlacementShowsTheArrayWithItsFirstWrite
    PROPERTIES TIMEOUT 120 PASS_REGULAR_EXPRESSION "total = 140\nThe array lived on /job:worker/task:2.*square \\(x8\\)")
  add_test(NAME Examples.TheLstmLearns COMMAND lstm_example)
  set_tests_properties(Examples.TheLstmLearns PROPERTIES TIMEOUT 120 PASS_REGULAR_EXPRESSION "step 200: loss 0\\.0[0-4]")
endif()
