add_room(scenario ROOMS core hardware USES ${YAML_CPP_TARGET} nlohmann_json::nlohmann_json Boost::headers)
