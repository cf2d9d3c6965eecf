add_room(checkpoint COLD ROOMS execute USES nlohmann_json::nlohmann_json Boost::headers)
