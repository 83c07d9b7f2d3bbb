cmake_minimum_required(VERSION 3.25)
project(graphmill VERSION 0.1.0 DESCRIPTION "Runs dataflow graphs across processes" LANGUAGES C CXX)

option(GRAPHMILL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHMILL_CUDA "Build the GPU plug-in, if nvcc and cuDNN are there" ON)
option(GRAPHMILL_WERROR "Treat warnings as errors" OFF)
set(GRAPHMILL_SANITIZER "" CACHE STRING "address or thread: see cmake/sanitizers.cmake")

include(cmake/toolchain.cmake)
include(cmake/libraries.cmake)

# Each folder is one library, and includes only the folders before it.
foreach(folder protos common kernels compiler worker master client cli)
  add_subdirectory(${folder})
endforeach()

if(GRAPHMILL_SANITIZER)
  add_library(graphmill::client ALIAS graphmill_client) # Such a build is only for testing.
else()
  if(GRAPHMILL_CUDA)
    add_subdirectory(kernels/cuda)
  endif()
  include(cmake/shared_library.cmake)
  include(cmake/install.cmake)
endif()

# A wheel needs only the command.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/packages.cmake)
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
