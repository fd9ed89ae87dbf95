# Writes OUTPUT, which defines what jit/templates.h declares, from FILES named relative to ROOT.

set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH name ${ROOT} ${file})
  file(READ ${file} text)
  string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
string(SHA256 hash "${entries}")

file(WRITE ${OUTPUT} "// Generated from codegen_templates/.
#include \"jit/templates.h\"

namespace jute::jit {

using namespace std::string_view_literals;

static constexpr TemplateFile kFiles[] = {
${entries}};

std::span<const TemplateFile> template_files() { return kFiles; }
std::string_view templates_hash() { return \"${hash}\"; }

}  // namespace jute::jit
")
