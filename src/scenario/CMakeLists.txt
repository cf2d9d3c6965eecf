add_room(scenario ROOMS core hardware USES yaml-cpp nlohmann_json::nlohmann_json Boost::headers)
