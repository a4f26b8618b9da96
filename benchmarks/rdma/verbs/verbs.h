#pragma once

#include <cerrno>
#include <memory>
#include <string_view>

#include <infiniband/verbs.h>

#include "core/model/problem.h"

namespace dmaready {

struct VerbsRelease {
  void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const { ibv_dealloc_pd(domain); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(ibv_cq* queue) const { ibv_destroy_cq(queue); }
  void operator()(ibv_qp* pair) const { ibv_destroy_qp(pair); }
};

template <class Object>
using Verbs = std::unique_ptr<Object, VerbsRelease>;

// A failed call, with its errno in words and by name.
Problem make_verbs_problem(Reason reason, std::string_view call, int error);

// The same for a call that locks memory, which is memlock_low instead where the limit explains the errno.
Problem make_locking_problem(Reason reason, std::string_view call, int error);

}  // namespace dmaready
