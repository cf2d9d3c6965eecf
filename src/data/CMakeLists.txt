add_room(data ROOMS io USES Boost::headers)
