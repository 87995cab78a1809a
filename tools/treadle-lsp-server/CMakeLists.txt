add_executable(treadle-lsp-server treadle-lsp-server.cpp)
target_link_libraries(treadle-lsp-server PRIVATE TreadleToolRegistration)
