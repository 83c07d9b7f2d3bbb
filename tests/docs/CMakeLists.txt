find_package(Python3 3.11 REQUIRED)
set(manual Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/manual.py)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(
  OUTPUT examples.cc
  COMMAND ${manual} extract examples.cc
  DEPENDS manual.py pages.py ${pages}
  VERBATIM)
add_executable(manual_examples examples.cc)
target_link_libraries(manual_examples graphmill::client)

add_test(NAME Manual.ItsLinksFlagsAndExamplesAreTrue COMMAND ${manual} run ${PROJECT_BINARY_DIR})
set_tests_properties(Manual.ItsLinksFlagsAndExamplesAreTrue PROPERTIES TIMEOUT 300)
