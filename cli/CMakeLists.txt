file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/(main|operator_new)\\.cc$")
add_library(graphmill_cli STATIC ${sources})
target_link_libraries(graphmill_cli PUBLIC graphmill_client graphmill_master
                      PRIVATE re2 spdlog::spdlog prometheus-cpp::pull civetweb::civetweb-cpp)

add_executable(graphmill main.cc operator_new.cc)
target_link_libraries(graphmill graphmill_cli CLI11::CLI11)
target_compile_definitions(graphmill PRIVATE GRAPHMILL_VERSION="${PROJECT_VERSION}")

# The page of `stats --html` is kept as real files in page/, and embedded here as one string.
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(file ${page_files})
  cmake_path(GET file FILENAME name)
  file(READ ${file} ${name})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT page_source.h @ONLY CONTENT [[
#pragma once
#include <string_view>
inline constexpr std::string_view kPageSource = R"page(@page@)page";
]])
target_include_directories(graphmill_cli PRIVATE ${PROJECT_BINARY_DIR})
