# The command and the library find each other, and the GPU plug-in, by relative paths. So bin/ and lib/ are fixed, and an
# installation can be moved.

install(TARGETS graphmill RUNTIME DESTINATION bin COMPONENT command)

install(TARGETS graphmill_shared EXPORT graphmill LIBRARY DESTINATION lib COMPONENT library)
install(TARGETS graphmill_core LIBRARY DESTINATION lib COMPONENT library)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/graphmill DESTINATION include COMPONENT library)
install(FILES LICENSE DESTINATION share/doc/graphmill RENAME copyright COMPONENT library)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(graphmill-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/graphmill-config.cmake.in graphmill-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/graphmill-config.cmake ${PROJECT_BINARY_DIR}/graphmill-config-version.cmake
        DESTINATION lib/cmake/graphmill COMPONENT library)
install(EXPORT graphmill NAMESPACE graphmill:: FILE graphmill-targets.cmake DESTINATION lib/cmake/graphmill
        COMPONENT library)
