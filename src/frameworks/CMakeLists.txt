add_room(frameworks COLD ROOMS scenario USES nlohmann_json::nlohmann_json Boost::headers)
