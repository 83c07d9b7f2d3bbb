set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Indices are signed throughout, as TensorFlow's are, and get compared with the sizes of containers.
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers -fno-math-errno
                    -ffunction-sections -fdata-sections $<$<BOOL:${GRAPHMILL_WERROR}>:-Werror>)
# g++ 12 sees uninitialised values in every std::variant that is moved.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
# The same objects make the programs and libgraphmill.so. Nothing replaces our functions, so they may still be inlined.
add_compile_options(-fPIC -fno-semantic-interposition)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
set(CMAKE_BUILD_RPATH $ORIGIN/../lib) # Where programs find the GPU plug-in.

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# The library of the current folder: graphmill_<name>, made of every source in it.
function(graphmill_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(graphmill_${name} STATIC ${sources})
  target_include_directories(graphmill_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(graphmill_${name} PUBLIC ${ARGN})
endfunction()
