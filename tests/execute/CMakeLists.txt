add_room_tests(execute USES shardlab_api nlohmann_json::nlohmann_json)
