add_room(resilience ROOMS search checkpoint pitfalls USES nlohmann_json::nlohmann_json Boost::headers)
