# An installed package is used if there is one; otherwise the source is fetched.

include(FetchContent)
find_package(Threads REQUIRED GLOBAL)

FetchContent_Declare(Microsoft.GSL
  GIT_REPOSITORY https://github.com/microsoft/GSL GIT_TAG v4.2.0 GIT_SHALLOW ON SYSTEM
  FIND_PACKAGE_ARGS 4.0)
FetchContent_MakeAvailable(Microsoft.GSL)

if(FERRY_DEVELOP)
  FetchContent_Declare(doctest
    GIT_REPOSITORY https://github.com/doctest/doctest GIT_TAG v2.4.12 GIT_SHALLOW ON SYSTEM
    FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(doctest)
endif()
