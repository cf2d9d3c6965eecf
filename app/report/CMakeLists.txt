add_room(report ROOMS api USES nlohmann_json::nlohmann_json)
