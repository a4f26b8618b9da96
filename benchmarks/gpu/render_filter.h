#pragma once

#include <string>
#include <vector>

namespace dmaready {

// From now on this thread, and those that it starts, get EPERM from any render node but these, just as under
// a device cgroup. It needs no privilege. False if the kernel cannot do it, as before Linux 5.7.
//
// ROCr opens every GPU, whatever ROCR_VISIBLE_DEVICES says, and gives up on all of them at any error but
// EPERM or ENOENT. That rules out Landlock, which answers EACCES; a mount namespace would need privilege.
bool allow_only_render_nodes(std::vector<std::string> nodes);

}  // namespace dmaready
