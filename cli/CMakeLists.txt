file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(graphmill_cli STATIC ${sources})
target_link_libraries(graphmill_cli PUBLIC graphmill_client graphmill_master PRIVATE spdlog::spdlog)

add_executable(graphmill main.cc)
target_link_libraries(graphmill graphmill_cli CLI11::CLI11)
target_compile_definitions(graphmill PRIVATE GRAPHMILL_VERSION="${PROJECT_VERSION}")
