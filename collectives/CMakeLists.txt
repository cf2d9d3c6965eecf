add_room(collectives ROOMS kernels hardware USES ${CMAKE_DL_LIBS} Threads::Threads)
