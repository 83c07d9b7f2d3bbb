graphmill_library(common graphmill_protos Threads::Threads absl::any_invocable absl::cleanup absl::flat_hash_map
                  absl::flat_hash_set absl::inlined_vector absl::random_random absl::synchronization absl::statusor absl::strings)
target_link_libraries(graphmill_common PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
