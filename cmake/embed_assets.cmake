# Writes OUTPUT, a source file that holds CHART_JS and the frame, scripts and style in ROOT. Run with cmake -P.
file(READ ${CHART_JS} library)
file(READ ${ROOT}/page.html frame)
file(READ ${ROOT}/page.css style)
set(script "'use strict';\n")
foreach(name charts topology page)
  file(READ ${ROOT}/${name}.js text)
  string(APPEND script "${text}")
endforeach()
file(WRITE ${OUTPUT} "#include \"app/report/html/page.h\"

std::string_view shardlab::report::chart_library() { return R\"embedded(${library})embedded\"; }
std::string_view shardlab::report::page_frame() { return R\"embedded(${frame})embedded\"; }
std::string_view shardlab::report::page_script() { return R\"embedded(${script})embedded\"; }
std::string_view shardlab::report::page_style() { return R\"embedded(${style})embedded\"; }
")
