add_room(api COLD ROOMS frameworks resilience search USES nlohmann_json::nlohmann_json)
