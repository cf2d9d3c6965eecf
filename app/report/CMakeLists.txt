add_room(report ROOMS api calibrate USES nlohmann_json::nlohmann_json)
