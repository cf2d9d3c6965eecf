add_room(monitor COLD ROOMS report USES Boost::headers nlohmann_json::nlohmann_json Threads::Threads)
