add_room(resilience ROOMS search run USES nlohmann_json::nlohmann_json Boost::headers)
