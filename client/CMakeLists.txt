graphmill_library(client graphmill_master)
add_library(graphmill::client ALIAS graphmill_client)
file(GLOB parts CONFIGURE_DEPENDS internal/*.cc ops/*.cc rules/*.cc trace/*.cc)
target_sources(graphmill_client PRIVATE ${parts})
target_include_directories(graphmill_client PUBLIC include)
target_link_libraries(graphmill_client PRIVATE re2)
set_source_files_properties(cluster.cc PROPERTIES COMPILE_DEFINITIONS
                                                  GRAPHMILL_COMMAND="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/graphmill")
