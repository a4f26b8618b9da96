#include "core/model/library.h"

#include "core/base/json.h"

namespace dmaready {
namespace {

void visit_library_fields(auto& library, auto visit) {
  visit("name", library.name);
  visit("path", library.path);
  visit("version", library.version);
  visit("stamp", library.stamp);
}

}  // namespace

void to_json(Json& out, const LoadedLibrary& library) { visit_library_fields(library, JsonWriter{out}); }
void from_json(const Json& in, LoadedLibrary& library) { visit_library_fields(library, JsonReader{in}); }

}  // namespace dmaready
