add_room(io COLD ROOMS kernels USES ${YAML_CPP_TARGET} nlohmann_json::nlohmann_json Boost::headers ICU::uc ZLIB::ZLIB)
