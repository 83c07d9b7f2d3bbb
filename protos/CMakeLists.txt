# All users of protobuf in a process share one pool of file and message names, and a repeated name is fatal. So our
# files go by graphmill/protos/*.proto, and our packages begin with graphmill. Neither name is on the wire.
file(GLOB protos CONFIGURE_DEPENDS *.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(proto ${protos})
  get_filename_component(name ${proto} NAME_WE)
  list(APPEND sources ${generated}/graphmill/protos/${name}.pb.cc)
  list(APPEND headers ${generated}/graphmill/protos/${name}.pb.h)
endforeach()
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc --proto_path graphmill/protos=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${generated} ${protos}
  DEPENDS ${protos})
add_custom_target(graphmill_generated DEPENDS ${headers})

add_library(graphmill_protos STATIC ${sources})
add_dependencies(graphmill_protos graphmill_generated)
target_include_directories(graphmill_protos SYSTEM PUBLIC ${generated}/graphmill ${generated})
target_link_libraries(graphmill_protos PUBLIC protobuf::libprotobuf)
