# Defines tensord::tensord.
if(TARGET tensord::tensord)
  return()
endif()

get_filename_component(_tensord_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(tensord::tensord SHARED IMPORTED)
set_target_properties(tensord::tensord PROPERTIES
  IMPORTED_LOCATION "${_tensord_prefix}/lib/tensord/libtensord.so.0"
  IMPORTED_SONAME "libtensord.so.0"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES
    "${_tensord_prefix}/include;${_tensord_prefix}/include/tensord/third_party"
  INTERFACE_LINK_DIRECTORIES "${_tensord_prefix}/lib/tensord"
  INTERFACE_LINK_LIBRARIES "-ltensord")
unset(_tensord_prefix)
