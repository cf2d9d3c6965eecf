add_room_tests(api USES nlohmann_json::nlohmann_json)
