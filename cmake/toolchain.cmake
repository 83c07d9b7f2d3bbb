set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
unset(CMAKE_CXX_VISIBILITY_PRESET) # Whatever a project that fetches us has chosen.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A build with no type is a release. Setting the type would not do, since Ninja takes it from the top project alone.
macro(graphmill_optimise language)
  set(CMAKE_${language}_FLAGS_RELEASE "-O2 -DNDEBUG")
  if(NOT CMAKE_BUILD_TYPE)
    string(APPEND CMAKE_${language}_FLAGS " ${CMAKE_${language}_FLAGS_RELEASE}")
  endif()
endmacro()
graphmill_optimise(CXX)

# Indices are signed throughout, as TensorFlow's are, and get compared with the sizes of containers.
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers -fno-math-errno
                    -ffunction-sections -fdata-sections $<$<BOOL:${GRAPHMILL_WERROR}>:-Werror>)
# g++ 12 sees uninitialised values in every std::variant that is moved.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
# The same objects make the programs and libgraphmill.so. Nothing replaces our functions, so they may still be inlined.
add_compile_options(-fPIC -fno-semantic-interposition)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
# Where programs and the library find the GPU plug-in.
set(CMAKE_BUILD_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)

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
