file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(graphmill_cli STATIC ${sources})
target_link_libraries(graphmill_cli PUBLIC graphmill_client PRIVATE spdlog::spdlog)

if(TARGET graphmill_master)
target_link_libraries(graphmill_cli PUBLIC graphmill_master)
add_executable(graphmill main.cc)
target_link_libraries(graphmill graphmill_cli CLI11::CLI11)
target_compile_definitions(graphmill PRIVATE GRAPHMILL_VERSION="${PROJECT_VERSION}")
# Flags are parsed once, and optimising CLI11 for speed takes far longer than it saves.
target_compile_options(graphmill PRIVATE -Og)
endif()
