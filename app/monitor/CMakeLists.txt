add_room(monitor ROOMS report USES Boost::headers nlohmann_json::nlohmann_json Threads::Threads)
