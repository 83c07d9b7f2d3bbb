# What CPack makes: one archive, and the Debian packages graphmill and, if the plug-in is built, graphmill-cuda.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME graphmill-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The graphmill authors" CACHE STRING "The packages' maintainer")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

set(CPACK_COMPONENT_COMMAND_GROUP main)
set(CPACK_COMPONENT_LIBRARY_GROUP main)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME graphmill)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The graphmill command, which replaces tf.distribute.Server, and the C++ library.")
set(CPACK_DEBIAN_MAIN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS libabsl-dev)

# NVIDIA's libraries come from too many places to be named as dependencies.
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The GPU plug-in, which needs CUDA 13's cuBLAS and cuDNN 9.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "graphmill (= ${PROJECT_VERSION})")

include(CPack)
