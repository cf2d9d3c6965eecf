# Writes OUTPUT, a source file that holds the frame, scripts and style in ROOT. Run with cmake -P.
file(READ ${ROOT}/page.html frame)
file(READ ${ROOT}/page.css style)
set(script "'use strict';\n")
foreach(name scale axes frame plot bars lanes topology page)
  file(READ ${ROOT}/${name}.js text)
  string(APPEND script "${text}")
endforeach()
file(WRITE ${OUTPUT} "#include \"app/report/html/page.h\"

std::string_view shardlab::report::page_frame() { return R\"embedded(${frame})embedded\"; }
std::string_view shardlab::report::page_script() { return R\"embedded(${script})embedded\"; }
std::string_view shardlab::report::page_style() { return R\"embedded(${style})embedded\"; }
")
