add_room(resilience ROOMS search checkpoint USES nlohmann_json::nlohmann_json Boost::headers)
