cmake_minimum_required(VERSION 3.25)
project(hello CXX)

if(GRAPHMILL_URL)
  include(FetchContent)
  FetchContent_Declare(graphmill GIT_REPOSITORY ${GRAPHMILL_URL} GIT_TAG ${GRAPHMILL_TAG})
  FetchContent_MakeAvailable(graphmill)
else()
  find_package(graphmill 0.1 REQUIRED)
endif()

add_executable(hello hello.cc)
target_link_libraries(hello graphmill::client)
