#pragma once

#include <string>
#include <vector>

namespace dmaready {

using Row = std::vector<std::string>;

// Aligns rows under the first, which is the heading. Columns of numbers go to the right, columns with nothing
// in them are left out, and every cell is made printable.
std::string format_columns(const std::vector<Row>& rows);

}  // namespace dmaready
