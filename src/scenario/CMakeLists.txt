add_room(scenario COLD ROOMS hardware io USES nlohmann_json::nlohmann_json Boost::headers)
