add_room_tests(kernels)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_test(NAME kernels.WideCodeStaysInItsOwnFile
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:shardlab_kernels>"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/no_shared_wide_code.cmake)
endif()
