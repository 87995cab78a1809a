# Installs the notices, as Debian gives them, of what is compiled into Treadle's
# libraries, and of any further packages that are named.
function(treadle_install_notices folder component)
  foreach(package libabsl-dev libflatbuffers-dev libopenblas-serial-dev libsleef-dev
      nlohmann-json3-dev zlib1g-dev ${ARGN})
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} RENAME ${package}.txt DESTINATION ${folder} COMPONENT ${component} OPTIONAL)
  endforeach()
  set(texts Apache-2.0 GPL-3 LGPL-2.1)
  list(TRANSFORM texts PREPEND /usr/share/common-licenses/)
  install(FILES ${texts} DESTINATION ${folder} COMPONENT ${component} OPTIONAL)
endfunction()
