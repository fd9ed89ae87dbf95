# Copies ops/jute.h from ROOT, and all that it includes, to OUTPUT/jute/. Each include gains that prefix, so that none can
# be taken for a header of the user's.

file(REMOVE_RECURSE ${OUTPUT}/jute)
set(waiting ops/jute.h)
while(waiting)
  list(POP_FRONT waiting header)
  string(REPLACE ops/jute.h jute.h staged ${OUTPUT}/jute/${header})
  if(EXISTS ${staged})
    continue()
  endif()
  file(READ ${ROOT}/${header} text)
  string(REGEX MATCHALL "#include \"[^\"]+" includes "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  list(APPEND waiting ${includes})
  string(REGEX REPLACE "#include \"([^\"]+)\"" "#include <jute/\\1>" text "${text}")
  file(WRITE ${staged} "${text}")
endwhile()
