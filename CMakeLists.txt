cmake_minimum_required(VERSION 3.25)
project(graphmill VERSION 0.1.0 LANGUAGES C CXX)

option(GRAPHMILL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHMILL_WERROR "Treat warnings as errors" OFF)
set(GRAPHMILL_SANITIZER "" CACHE STRING "address or thread: see cmake/sanitizers.cmake")

include(cmake/toolchain.cmake)
include(cmake/libraries.cmake)

# Each folder is one library, and includes only the folders before it.
foreach(folder protos common kernels compiler worker master client cli)
  add_subdirectory(${folder})
endforeach()

if(NOT GRAPHMILL_SANITIZER)
  add_subdirectory(kernels/cuda)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()

if(GRAPHMILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(GRAPHMILL_SANITIZER)
  include(cmake/sanitizers.cmake)
endif()
