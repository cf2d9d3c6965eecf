add_room(io COLD ROOMS core USES ${YAML_CPP_TARGET} nlohmann_json::nlohmann_json Boost::headers)
