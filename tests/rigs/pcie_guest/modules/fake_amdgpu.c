// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
// Gives an emulated PCIe function the sysfs identity of an MI300X. Bind it with driver_override. Its config
// space, AER counters and removal remain the kernel's own.

#include <linux/module.h>
#include <linux/pci.h>

static DEVICE_STRING_ATTR_RO(mem_info_vram_total, 0444, "68719476736");
static DEVICE_STRING_ATTR_RO(mem_info_vis_vram_total, 0444, "68719476736");
static DEVICE_STRING_ATTR_RO(gpu_busy_percent, 0444, "0");
static struct attribute* gpu_attrs[] = {&dev_attr_mem_info_vram_total.attr.attr,
                                        &dev_attr_mem_info_vis_vram_total.attr.attr,
                                        &dev_attr_gpu_busy_percent.attr.attr, NULL};
ATTRIBUTE_GROUPS(gpu);

static int probe_gpu(struct pci_dev* gpu, const struct pci_device_id* id) {
  struct kobject* drm = kobject_create_and_add("drm", &gpu->dev.kobj);

  pci_set_drvdata(gpu, kobject_create_and_add("renderD128", drm));
  kobject_put(drm);
  gpu->vendor = PCI_VENDOR_ID_ATI;
  gpu->device = 0x74a1;
  gpu->class = PCI_CLASS_ACCELERATOR_PROCESSING << 8;
  return pcim_enable_device(gpu);
}

static void remove_gpu(struct pci_dev* gpu) { kobject_put(pci_get_drvdata(gpu)); }

static struct pci_driver gpu_driver = {
    .name = "amdgpu", .probe = probe_gpu, .remove = remove_gpu, .dev_groups = gpu_groups};

// /sys/class/kfd/kfd is only the mount point of a generated topology.
static int __init register_driver(void) {
  device_create(class_create("kfd"), NULL, 0, NULL, "kfd");
  return pci_register_driver(&gpu_driver);
}

module_init(register_driver);
MODULE_DESCRIPTION("amdgpu's sysfs identity on an emulated PCIe function");
MODULE_LICENSE("GPL");
