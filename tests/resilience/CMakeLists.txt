add_room_tests(resilience USES shardlab_api nlohmann_json::nlohmann_json)
