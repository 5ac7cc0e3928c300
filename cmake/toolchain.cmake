# Clang on the environment's GCC libraries. With a precompiled header it builds this tree in under half of GCC's time,
# and clang-tidy can use the same header.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_PREFIX_PATH)
list(GET CMAKE_PREFIX_PATH 0 environment)
set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)

set(CMAKE_CXX_COMPILER ${environment}/bin/clang++-22)
set(CMAKE_CXX_FLAGS_INIT "--target=${triple} --gcc-toolchain=${environment} --sysroot=${environment}/${triple}/sysroot")
string(APPEND CMAKE_CXX_FLAGS_INIT " -isystem ${environment}/include -pthread")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -L${environment}/lib -Wl,-rpath,${environment}/lib -Wl,--disable-new-dtags")
