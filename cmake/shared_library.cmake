# libgraphmill.so, which is graphmill::client to other projects. <graphmill/graphmill.h> and all that it includes are the
# public headers, and the library exports only what they name. Its code is in libgraphmill_core.so, for the reason that
# client/front/forward.cc gives.

set(include_folder ${PROJECT_BINARY_DIR}/include)

# Copies the public headers to include/graphmill/, and has them include each other from there, so that our common/ is
# never mistaken for a user's. Gives their code without its comments.
function(graphmill_publish_headers code)
  set(pending client/include/graphmill/graphmill.h)
  set(seen "")
  set(all "")
  while(pending)
    list(POP_FRONT pending header)
    list(APPEND seen ${header})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    string(REGEX MATCHALL "#include \"[^\"]+" included "${text}")
    list(TRANSFORM included REPLACE "#include \"" "")
    list(APPEND pending ${included})
    list(REMOVE_ITEM pending ${seen})

    string(REGEX REPLACE "#include \"([^\"]+)\"" "#include <graphmill/\\1>" text "${text}")
    string(REPLACE client/include/graphmill/ "" name ${header})
    file(CONFIGURE OUTPUT ${include_folder}/graphmill/${name} CONTENT "@text@" @ONLY)
    string(REGEX REPLACE "//[^\n]*" "" text "${text}")
    string(APPEND all "${text}")
  endwhile()
  set(${code} "${all}" PARENT_SCOPE)
endfunction()

# Writes a version script that exports operators, and each class or function of the public namespaces whose name is in
# `code`. The patterns are mangled names, in which each identifier follows its length.
function(graphmill_write_exports file code)
  string(REGEX MATCHALL "[A-Za-z0-9_]+" names "${code}")
  list(FILTER names INCLUDE REGEX "^[A-Z]")
  list(REMOVE_DUPLICATES names)
  set(patterns "    _ZN9graphmill[a-z]*;\n    _ZN9graphmill9operators*;\n")
  foreach(name ${names})
    string(LENGTH ${name} length)
    foreach(kind N N[KOR] NK[OR] T[ISV]N) # Functions, methods with qualifiers, and what a virtual class needs.
      string(APPEND patterns "    _Z${kind}9graphmill${length}${name}*; _Z${kind}9graphmill8internal${length}${name}*;\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${file} CONTENT "{\n  global:\n@patterns@  local: *;\n};\n" @ONLY)
endfunction()

set(exports ${PROJECT_BINARY_DIR}/exports.map)
graphmill_publish_headers(public_code)
graphmill_write_exports(${exports} "${public_code}")

# A virtual table cannot be forwarded, so the classes that users make and that have one lie in the front.
set(in_front "/optimizers\\.cc")
add_library(graphmill_core MODULE $<FILTER:$<TARGET_OBJECTS:graphmill_client>,EXCLUDE,${in_front}>
                                  $<TARGET_OBJECTS:graphmill_common>)
target_link_libraries(graphmill_core PRIVATE graphmill_client)

set(functions ${PROJECT_BINARY_DIR}/front/functions.inc)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/front)
add_custom_command(
  OUTPUT ${functions}
  COMMAND ${CMAKE_NM} --dynamic --defined-only --format=posix $<TARGET_FILE:graphmill_core> |
          sed -n "s/^\\([^ ]*\\) [TW] .*/GM_FUNCTION(\\1)/p" > ${functions}
  DEPENDS graphmill_core
  VERBATIM)
add_dependencies(graphmill_core graphmill) # LocalCluster starts it.

add_library(graphmill_shared SHARED client/front/forward.cc ${functions}
                                    $<FILTER:$<TARGET_OBJECTS:graphmill_client>,INCLUDE,${in_front}>)
add_library(graphmill::client ALIAS graphmill_shared)
# Until 1.0, each minor version may change the interface.
set_target_properties(
  graphmill_shared
  PROPERTIES OUTPUT_NAME graphmill
             EXPORT_NAME client
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
             EXPORT_COMPILE_COMMANDS OFF) # The linters run before there is a functions.inc.
target_compile_features(graphmill_shared INTERFACE cxx_std_20)
target_include_directories(graphmill_shared SYSTEM INTERFACE $<BUILD_INTERFACE:${include_folder}>
                                                             $<INSTALL_INTERFACE:include>)
target_link_libraries(graphmill_shared PUBLIC absl::inlined_vector absl::statusor absl::strings)

file(REAL_PATH ${Protobuf_LIBRARY} protobuf_file)
string(REGEX MATCH "libprotobuf\\.so\\.[0-9]+" protobuf_file ${protobuf_file})
target_compile_definitions(graphmill_shared PRIVATE GRAPHMILL_PROTOBUF_FILE="${protobuf_file}")
target_include_directories(graphmill_shared PRIVATE ${PROJECT_BINARY_DIR}/front)

foreach(library graphmill_core graphmill_shared)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports},-Bsymbolic-functions)
endforeach()
