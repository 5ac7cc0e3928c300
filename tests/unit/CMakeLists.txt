add_executable(unit_tests
  base_test.cpp
)
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE tablecast_connect Arrow::arrow_shared GTest::gtest_main)
