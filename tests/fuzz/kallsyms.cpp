#include "probes/kernel/kernel_symbols.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  SymbolScan whole;
  whole.feed(input);
  whole.finish();
  SymbolScan halves;
  halves.feed(input.substr(0, size / 2));
  halves.feed(input.substr(size / 2));
  halves.finish();
  require(whole.get_excerpt() == halves.get_excerpt());
  return 0;
}
