find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Tests wait on the compiler far longer than on themselves, so they are not optimised.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(graphmill_test_support STATIC ${support})
target_link_libraries(graphmill_test_support PUBLIC graphmill_kernels GTest::gmock)

# A GPU plug-in that needs no GPU.
add_library(graphmill_stand_in MODULE stand_in/stand_in.cc ${PROJECT_SOURCE_DIR}/common/half.cc)
target_include_directories(graphmill_stand_in PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(graphmill_stand_in PRIVATE Eigen3::Eigen)
target_compile_options(graphmill_stand_in PRIVATE -O1 -fvisibility=hidden)
add_dependencies(graphmill_test_support graphmill_stand_in)

set(patience 120)
if(GRAPHMILL_SANITIZER)
  set(patience 1200)
endif()

# One binary for each folder, which tests the library of the same name.
foreach(folder common kernels compiler worker master client cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test graphmill_test_support graphmill_${folder} GTest::gmock_main)
    gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT ${patience})
  endif()
endforeach()

add_subdirectory(fuzz)
add_subdirectory(docs)

add_executable(gpu_test gpu/steps_test.cc)
target_link_libraries(gpu_test graphmill_test_support graphmill_client GTest::gmock_main)
add_dependencies(gpu_test graphmill)
gtest_discover_tests(gpu_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT ${patience})

# The kernels' tests again with each op on a GPU, and on a card the other tests of GPUs too.
add_test(NAME StandIn.RunsTheOpTable COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gpu/run_tests.sh ${PROJECT_BINARY_DIR} stand_in ops)
add_test(NAME Cuda.RunsTheOpTableAndWholeSteps COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gpu/run_tests.sh ${PROJECT_BINARY_DIR} cuda ops steps)
set_tests_properties(StandIn.RunsTheOpTable Cuda.RunsTheOpTableAndWholeSteps PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)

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

# `make soak` runs it for ten minutes, and the suite for a few seconds.
add_executable(soak soak/soak.cc)
target_link_libraries(soak graphmill_client)
target_compile_definitions(soak PRIVATE GRAPHMILL_PROGRAM="$<TARGET_FILE:graphmill>")
add_dependencies(soak graphmill)
add_test(NAME Soak.FindsNothingInAFewSeconds COMMAND soak faults 8)
set_tests_properties(Soak.FindsNothingInAFewSeconds PROPERTIES TIMEOUT ${patience})
if(GRAPHMILL_SANITIZER) # It holds freed memory back, so only the check that comes last, for growth, may fail.
  set_tests_properties(Soak.FindsNothingInAFewSeconds PROPERTIES PASS_REGULAR_EXPRESSION "steps right")
endif()

if(TARGET placement_example)
  add_test(NAME Examples.PlacementShowsTheArrayWithItsFirstWrite COMMAND placement_example)
  set_tests_properties(
    Examples.PlacementShowsTheArrayWithItsFirstWrite
    PROPERTIES TIMEOUT ${patience} PASS_REGULAR_EXPRESSION "total = 140\nThe array lived on /job:worker/task:2.*square \\(x8\\)")
  add_test(NAME Examples.TheLstmLearns COMMAND lstm_example)
  set_tests_properties(Examples.TheLstmLearns PROPERTIES TIMEOUT ${patience} PASS_REGULAR_EXPRESSION "step 200: loss 0\\.0[0-4]")
endif()

function(graphmill_package_test name way)
  add_test(NAME Package.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${PROJECT_BINARY_DIR} ${way})
  set_tests_properties(Package.${name} PROPERTIES TIMEOUT 300)
endfunction()
if(TARGET graphmill_shared)
  graphmill_package_test(WorksWhereverItIsMoved install)
  graphmill_package_test(LivesBesideAnotherUserOfProtobuf neighbours)
  graphmill_package_test(ThePythonModuleStartsAndStopsTasks module)
endif()

# ThreadSanitizer cannot see through gRPC, so it gets the tests that use threads and no sockets.
if(GRAPHMILL_SANITIZER STREQUAL thread)
  add_executable(threads_test common/threads_test.cc kernels/data/dataset_test.cc kernels/state/queue_test.cc
                              kernels/state/variable_test.cc master/races_test.cc)
  target_link_libraries(threads_test graphmill_test_support graphmill_master GTest::gmock_main)
endif()
