cmake_minimum_required(VERSION 3.25)
project(neighbours CXX)

find_package(graphmill REQUIRED)
find_package(Protobuf MODULE REQUIRED)

add_library(step SHARED step.cc)
target_link_libraries(step PRIVATE graphmill::client)

add_executable(beside_protobuf beside_protobuf.cc protos/graph.proto)
protobuf_generate(TARGET beside_protobuf)
target_include_directories(beside_protobuf PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(beside_protobuf step protobuf::libprotobuf)

if(TENSORFLOW)
  add_executable(beside_tensorflow beside_tensorflow.cc)
  target_link_libraries(beside_tensorflow step ${TENSORFLOW}/libtensorflow_cc.so.2 ${TENSORFLOW}/libtensorflow_framework.so.2)
  target_include_directories(beside_tensorflow PRIVATE ${TENSORFLOW}/include)
endif()
