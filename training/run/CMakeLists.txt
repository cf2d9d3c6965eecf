add_room(run COLD ROOMS checkpoint pitfalls USES nlohmann_json::nlohmann_json)
