file(GLOB examples CONFIGURE_DEPENDS *.cc)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name}_example ${source})
  target_link_libraries(${name}_example graphmill::client)
endforeach()

find_package(ZLIB REQUIRED)
target_link_libraries(fashion_mnist_example ZLIB::ZLIB)
