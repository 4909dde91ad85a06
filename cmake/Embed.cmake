# The script behind voxsmith_embed().
set(rows "")
foreach(path IN LISTS files)
  file(RELATIVE_PATH name ${root} ${path})
  file(READ ${path} hex HEX)
  file(SIZE ${path} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND rows "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE ${output} "#include \"base/embedded_file.hpp\"
namespace voxsmith {
std::span<const EmbeddedFile> ${function}() {
  static constexpr EmbeddedFile kFiles[] = {
${rows}  };
  return kFiles;
}
}  // namespace voxsmith
")
