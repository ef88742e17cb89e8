set(HEADRACE_SANITIZER "" CACHE STRING "address (with undefined behaviour), thread, or nothing")

if(HEADRACE_SANITIZER STREQUAL "address")
  set(checks -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr -fno-sanitize-recover=all)
  # Checks as calls rather than inline code compile faster.
  add_compile_options(${checks} -fno-omit-frame-pointer --param=asan-instrumentation-with-call-threshold=0)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # As two shared libraries, the second runtime would ignore log_path.
  add_link_options(${checks} -static-libasan -static-libubsan)
elseif(HEADRACE_SANITIZER STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(HEADRACE_SANITIZER)
  message(FATAL_ERROR "HEADRACE_SANITIZER is '${HEADRACE_SANITIZER}'; use address or thread")
endif()
