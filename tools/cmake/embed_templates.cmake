# Writes OUTPUT, which defines template_files of jit/templates.h, from FILES named relative to ROOT.

set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH name ${ROOT} ${file})
  file(READ ${file} text)
  string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()

file(WRITE ${OUTPUT} "// Generated from codegen_templates/.
#include \"jit/templates.h\"

namespace jute::jit {

using namespace std::string_view_literals;

static constexpr TemplateFile kFiles[] = {
${entries}};

std::span<const TemplateFile> template_files() { return kFiles; }

}  // namespace jute::jit
")
