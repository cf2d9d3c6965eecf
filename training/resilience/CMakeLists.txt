add_room(resilience ROOMS execute USES nlohmann_json::nlohmann_json Boost::headers)
