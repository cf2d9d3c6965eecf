add_room(run ROOMS checkpoint pitfalls USES nlohmann_json::nlohmann_json)
