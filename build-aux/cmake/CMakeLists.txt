# Builds the library alone, for projects that take it by FetchContent or add_subdirectory. It defines
# unspool::static and unspool::unspool, and reads the list of sources from the makefiles.
cmake_minimum_required(VERSION 3.18)

get_filename_component(top "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)
file(STRINGS "${top}/configure.ac" init REGEX "^AC_INIT")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${init}")
project(unspool VERSION ${version} LANGUAGES C ASM)

# Sets `out` to the text of a makefile and of those that it includes, with no continued lines.
function(unspool_read_makefile path out)
    file(READ "${top}/${path}" text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${top}/${path}")
    string(REPLACE "\\\n" " " text "\n${text}")
    string(REGEX MATCHALL "\ninclude (arch|src)/[^\n]+" includes "${text}")
    foreach(line IN LISTS includes)
        string(REPLACE "\ninclude " "" included "${line}")
        unspool_read_makefile("${included}" more)
        string(APPEND text "${more}")
    endforeach()
    set(${out} "${text}" PARENT_SCOPE)
endfunction()

# Sets `out` to every word that the makefiles give to a variable.
function(unspool_make_variable name out)
    string(REGEX MATCHALL "\n${name} \\+?=[^\n]*" lines "${makefiles}")
    string(REGEX REPLACE "\n${name} \\+?=" "" words "${lines}")
    string(REGEX MATCHALL "[^ \t;]+" words "${words}")
    set(${out} "${words}" PARENT_SCOPE)
endfunction()

unspool_read_makefile(Makefile.am makefiles)
unspool_make_variable(libinternal_la_SOURCES sources)
unspool_make_variable(libunspool_la_SOURCES shared_sources)
unspool_make_variable(WRAPPED_STRING_CALLS wrapped_calls)
unspool_make_variable(LIBRARY_LINK_FLAGS link_flags)
unspool_make_variable(SMALL_FOLDERS small_folders)

# The compiler knows its target, where CMAKE_SYSTEM_PROCESSOR may not, as under -m32.
include(CheckSymbolExists)
file(GLOB ports RELATIVE "${top}/arch" "${top}/arch/*/host.h")
set(CMAKE_REQUIRED_QUIET ON)
foreach(port IN LISTS ports)
    file(STRINGS "${top}/arch/${port}" test REGEX "^#if(ndef | !defined.)__" LIMIT_COUNT 1)
    string(REGEX MATCH "__[a-zA-Z0-9_]+" macro "${test}")
    get_filename_component(port "${port}" DIRECTORY)
    check_symbol_exists(${macro} "" UNSPOOL_HOST_IS_${port})
    if(UNSPOOL_HOST_IS_${port})
        set(host ${port})
    endif()
endforeach()
if(NOT host OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    message(FATAL_ERROR "unspool has no port to ${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

list(FILTER sources INCLUDE REGEX "\\.c$|^arch/${host}/.*\\.S$")
list(TRANSFORM sources PREPEND "${top}/")
list(TRANSFORM shared_sources PREPEND "${top}/")
list(TRANSFORM wrapped_calls PREPEND "LINKER:--wrap=")

find_package(Threads REQUIRED)
set(libraries Threads::Threads ${CMAKE_DL_LIBS})

# The project's link-time optimization must not reach these objects, whose symbols are renamed.
add_library(unspool_objects OBJECT ${sources})
add_library(unspool_shared SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:unspool_objects> ${shared_sources})
foreach(target unspool_objects unspool_shared)
    set_target_properties(${target} PROPERTIES C_STANDARD 11 C_EXTENSIONS ON C_VISIBILITY_PRESET hidden
        POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
    target_include_directories(${target} BEFORE PRIVATE
        "${top}/include" "${top}/src" "${top}/arch" "${top}/arch/${host}")
    target_compile_options(${target} PRIVATE -funwind-tables -fasynchronous-unwind-tables -fno-plt
        -fno-lto -ffunction-sections -fdata-sections -Wno-psabi)
endforeach()

# The bounds on stack use are those of optimized code, so that is what every build type gets.
foreach(source IN LISTS sources)
    get_filename_component(folder "${source}" DIRECTORY)
    file(RELATIVE_PATH folder "${top}" "${folder}")
    if(folder IN_LIST small_folders)
        set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS -Os)
    else()
        set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS -O2)
    endif()
endforeach()

set_target_properties(unspool_shared PROPERTIES
    OUTPUT_NAME unspool VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(unspool_shared PRIVATE ${link_flags} ${wrapped_calls}
    "LINKER:--version-script=${top}/src/unspool.map")
target_link_libraries(unspool_shared PRIVATE ${libraries})

add_library(unspool_static STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:unspool_objects>)
set_target_properties(unspool_static PROPERTIES OUTPUT_NAME unspool)
add_custom_command(TARGET unspool_static POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E env "NM=${CMAKE_NM}" "OBJCOPY=${CMAKE_OBJCOPY}"
        sh "${top}/build-aux/prefix-symbols" $<TARGET_FILE:unspool_static> $<TARGET_FILE:unspool_static>
    VERBATIM)
target_link_options(unspool_static INTERFACE "LINKER:--exclude-libs,libunspool.a")
target_link_libraries(unspool_static INTERFACE ${libraries})

foreach(target unspool_shared unspool_static)
    target_include_directories(${target} SYSTEM INTERFACE "${top}/include")
endforeach()
add_library(unspool::unspool ALIAS unspool_shared)
add_library(unspool::static ALIAS unspool_static)
