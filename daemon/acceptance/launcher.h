#pragma once

// `dmaready-acceptance --become PROGRAM ARGUMENT...` takes a Job and prepares for it just as the worker does,
// and then becomes that program. Whatever the program prints follows the replies, on their descriptor.

#include <string_view>

namespace dmaready {

inline constexpr std::string_view kBecomeFlag = "--become";

// A storage job's files, one for each thread, are open from this descriptor upwards.
inline constexpr int kFirstToolFile = 200;

// `words` ends with a null. Returns an exit status only if there is no job.
int exec_tool(char** words);

}  // namespace dmaready
