# The CUDA plug-in, which is built if nvcc and cuDNN are there.
include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  # For a later minimum, CMake 3.25.1 fails on a toolkit without libnvToolsExt, which CUDA 13 no longer has.
  set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
  find_package(CUDAToolkit 13)
  find_library(CUDNN cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
endif()
if(NOT CUDAToolkit_FOUND OR NOT CUDNN)
  message(STATUS "No CUDA 13 with cuDNN, so no GPU plug-in")
  return()
endif()

set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20) # CMake knows this only from 3.25.2.
graphmill_optimise(CUDA)

# The project's warning flags are for the host's compiler.
get_directory_property(host_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

file(GLOB sources CONFIGURE_DEPENDS *.cc *.cu)
add_library(graphmill_cuda MODULE ${sources})
set_target_properties(graphmill_cuda PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
target_include_directories(graphmill_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(
  graphmill_cuda
  PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${host_options}>"
          "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;$<$<BOOL:${GRAPHMILL_WERROR}>:--Werror=all-warnings>>")
target_link_libraries(graphmill_cuda PRIVATE CUDA::cudart_static CUDA::cublas ${CUDNN})
add_dependencies(graphmill graphmill_cuda)
target_link_options(graphmill_cuda PRIVATE -Wl,--no-undefined)

# Once installed, it still looks for NVIDIA's libraries where it was linked with them.
set_target_properties(graphmill_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS graphmill_cuda LIBRARY DESTINATION lib COMPONENT cuda)
