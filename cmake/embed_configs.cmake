# Writes OUTPUT, a source file that holds every file under ROOT. Run with cmake -P.
file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/*)
list(SORT paths)
set(entries "")
foreach(path IN LISTS paths)
  file(READ ${ROOT}/${path} text)
  string(APPEND entries "      {\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"core/shipped.h\"

const std::vector<shardlab::ShippedFile>& shardlab::shipped_files() {
  static const std::vector<ShippedFile> files = {
${entries}  };
  return files;
}
")
