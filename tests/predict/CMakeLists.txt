add_room_tests(predict USES shardlab_api nlohmann_json::nlohmann_json)
