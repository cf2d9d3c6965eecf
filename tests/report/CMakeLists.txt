add_room_tests(report USES nlohmann_json::nlohmann_json)
