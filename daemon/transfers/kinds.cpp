#include "daemon/transfers/kinds.h"

#include "daemon/transfers/fabric/kind.h"
#include "daemon/transfers/rdma/kind.h"
#include "daemon/transfers/storage/kind.h"

namespace dmaready {

Kinds make_all_kinds() {
  const auto rdma = make_rdma_kind();
  return {rdma, make_storage_kind(), make_fabric_kind(rdma)};
}

}  // namespace dmaready
