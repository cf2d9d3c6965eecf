add_room(resilience COLD ROOMS search run USES nlohmann_json::nlohmann_json Boost::headers)
