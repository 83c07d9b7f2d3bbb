file(GLOB protos CONFIGURE_DEPENDS *.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(proto ${protos})
  get_filename_component(name ${proto} NAME_WE)
  list(APPEND sources ${generated}/protos/${name}.pb.cc)
  list(APPEND headers ${generated}/protos/${name}.pb.h)
endforeach()
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} ${protos}
  DEPENDS ${protos})
add_custom_target(graphmill_generated DEPENDS ${headers})

add_library(graphmill_protos STATIC ${sources})
add_dependencies(graphmill_protos graphmill_generated)
target_include_directories(graphmill_protos SYSTEM PUBLIC ${generated})
target_link_libraries(graphmill_protos PUBLIC protobuf::libprotobuf)
