add_room(resilience ROOMS search execute USES nlohmann_json::nlohmann_json Boost::headers)
