find_package(benchmark CONFIG REQUIRED)

add_executable(library_benchmark EXCLUDE_FROM_ALL library.cc)
target_link_libraries(library_benchmark graphmill_client benchmark::benchmark_main)
add_dependencies(library_benchmark graphmill)

add_executable(gpu_benchmark EXCLUDE_FROM_ALL gpu.cc)
target_link_libraries(gpu_benchmark graphmill_client benchmark::benchmark)
