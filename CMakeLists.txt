cmake_minimum_required(VERSION 3.20...4.0)
project(passiverl_fast LANGUAGES CXX)

option(PASSIVERL_WERROR "Treat compiler warnings as errors" OFF)
set(PASSIVERL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
pybind11_add_module(_native NO_EXTRAS ${sources})
target_include_directories(_native PRIVATE cpp)
target_compile_features(_native PRIVATE cxx_std_20)
target_link_libraries(_native PRIVATE Threads::Threads)
set_target_properties(_native PROPERTIES CXX_EXTENSIONS OFF)

# No fused multiply-add: it would round differently from the Python kernels.
if(MSVC)
  target_compile_options(_native PRIVATE /fp:precise /W3 /bigobj $<$<BOOL:${PASSIVERL_WERROR}>:/WX>)
  # Otherwise std::mutex crashes where another package has loaded an older runtime.
  target_compile_definitions(_native PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
else()
  target_compile_options(_native PRIVATE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wno-psabi
                                         $<$<BOOL:${PASSIVERL_WERROR}>:-Werror>)
endif()

if(PASSIVERL_SANITIZE)
  target_compile_definitions(_native PRIVATE _GLIBCXX_ASSERTIONS)
  target_compile_options(_native PRIVATE -fsanitize=${PASSIVERL_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  target_link_options(_native PRIVATE -fsanitize=${PASSIVERL_SANITIZE})
endif()

install(TARGETS _native DESTINATION passiverl_fast/_kernels)
