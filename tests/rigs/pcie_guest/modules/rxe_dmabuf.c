// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
// Each Soft-RoCE device that is created after this module loads gets its netdev's PCI function as sysfs
// parent, and a reg_user_mr_dmabuf that pins the buffer through ib_umem_dmabuf, as bnxt_re and ionic do.

#include <linux/kprobes.h>
#include <linux/module.h>

#include <rdma/ib_umem.h>
#include <rdma/iter.h>

#include "rxe.h"

static bool corrupt;
module_param(corrupt, bool, 0644);
MODULE_PARM_DESC(corrupt, "Map the first page of each new region to unrelated memory");

static struct page* unrelated_page;

static struct ib_mr* register_dmabuf(struct ib_pd* pd, u64 offset, u64 length, u64 iova, int fd, int access,
                                     struct uverbs_attr_bundle* attrs) {
  struct ib_device* device = pd->device;
  struct ib_umem_dmabuf* dmabuf;
  struct ib_block_iter block;
  struct rxe_mr* region;
  struct ib_mr* mr;

  dmabuf = ib_umem_dmabuf_get_pinned_with_dma_device(device, device->dev.parent, offset, length, fd, access);
  if (IS_ERR(dmabuf)) return ERR_CAST(dmabuf);
  mr = device->ops.alloc_mr(pd, IB_MR_TYPE_MEM_REG, ib_umem_num_pages(&dmabuf->umem));
  if (IS_ERR(mr)) {
    ib_umem_release(&dmabuf->umem);
    return mr;
  }
  region = to_rmr(mr);
  dmabuf->umem.iova = iova;
  // The guest has no IOMMU, so a DMA address is a physical address.
  rdma_umem_for_each_dma_block(&dmabuf->umem, &block, PAGE_SIZE) {
    region->page_info[region->nbuf++].page = pfn_to_page(PHYS_PFN(rdma_block_iter_dma_address(&block)));
  }
  if (corrupt) region->page_info[0].page = unrelated_page;
  mr->iova = iova;
  mr->length = length;
  region->umem = &dmabuf->umem;  // rxe releases it on deregistration
  region->access = access;
  region->state = RXE_MR_STATE_VALID;
  return mr;
}

static int extend_device(struct kprobe* probe, struct pt_regs* registers) {
  struct ib_device* device = (void*)regs_get_kernel_argument(registers, 0);
  struct net_device* netdev;

  if (device->ops.driver_id != RDMA_DRIVER_RXE) return 0;
  netdev = ib_device_get_netdev(device, 1);
  if (netdev && netdev->dev.parent) {
    device->dev.parent = netdev->dev.parent;
    device->ops.device_group = NULL;  // its `parent` file marks a software device
    device->ops.reg_user_mr_dmabuf = register_dmabuf;
  }
  dev_put(netdev);
  return 0;
}

static struct kprobe registration_probe = {.symbol_name = "ib_register_device", .pre_handler = extend_device};

// There is no exit function, because devices keep a pointer into this module.
static int __init install_probe(void) {
  unrelated_page = alloc_page(GFP_KERNEL | __GFP_ZERO);
  return unrelated_page ? register_kprobe(&registration_probe) : -ENOMEM;
}

module_init(install_probe);
MODULE_DESCRIPTION("dma-buf regions and a PCI parent for Soft-RoCE");
MODULE_LICENSE("GPL");
