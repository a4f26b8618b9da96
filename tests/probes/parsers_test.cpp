#include <random>

#include <gtest/gtest.h>

#include "core/base/text.h"
#include "core/model/pci_address.h"
#include "probes/kernel/kernel_config.h"
#include "probes/kernel/kernel_symbols.h"
#include "probes/nic/gids.h"
#include "probes/pci/pci_config.h"

namespace dmaready {
namespace {

TEST(Text, NumbersAreWholeOrNothing) {
  EXPECT_EQ(parse_number<int>("0x1f", 16), 31);
  for (const char* text : {"", "1 ", "1x", "+1", "99999999999"})
    EXPECT_FALSE(parse_number<int>(text)) << text;
}

TEST(Text, SplitsFormatsAndDisarms) {
  EXPECT_EQ(split(" a,, b ,", ','), (std::vector<std::string_view>{"a", "b"}));
  EXPECT_EQ(sanitize_text("a\x1b[2J\n\xc2\x9b\xc3\xa9"), "a [2J   \xc3\xa9");
  EXPECT_EQ(format_bytes(3 << 29), "1.5 GiB");
  EXPECT_EQ(format_time(parse_time("2027-01-02T10:00:00Z").value()), "2027-01-02T10:00:00Z");
  EXPECT_FALSE(parse_time("2027-01-02T10:00:00Z!"));
}

TEST(PciAddress, HasOneFullForm) {
  EXPECT_EQ(PciAddress::parse("C5:00.1")->to_string(), "0000:c5:00.1");
  EXPECT_EQ(PciAddress::parse("10000:00:04.0")->to_string(), "10000:00:04.0");
  EXPECT_EQ(PciAddress::parse("00000000:19:00.0")->to_string(), "0000:19:00.0");
  for (const char* text :
       {"", "5:00.0", "05:20.0", "05:00.8", "0x00:05:00.0", ":05:00.0", "05:00.0 ", "mlx5_10"}) {
    EXPECT_FALSE(PciAddress::parse(text)) << text;
  }
}

TEST(GidRank, PrefersVersionTwoThenIpv4) {
  const GidBytes ipv4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 1};
  const GidBytes global{0xfd, 0, 1};
  const GidBytes link_local{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 1};
  EXPECT_GT(compute_gid_rank(ipv4, true, true), compute_gid_rank(global, true, true));
  EXPECT_GT(compute_gid_rank(global, true, true), compute_gid_rank(link_local, true, true));
  EXPECT_GT(compute_gid_rank(link_local, true, true), compute_gid_rank(ipv4, false, true));
  EXPECT_GT(compute_gid_rank(link_local, false, false), 0);
  EXPECT_EQ(compute_gid_rank({0xfe, 0x80}, false, false), 0);
}

TEST(KernelConfig, NoCutTurnsAnOptionOff) {
  const std::string_view text =
      "# Linux/x86 6.12.0 Kernel Configuration\n# General setup\nCONFIG_PCI_P2PDMA=y\n"
      "CONFIG_DMABUF_MOVE_NOTIFY=y\n# Kernel hacking\nCONFIG_PRINTK_TIME=y\n";
  for (std::size_t size = 0; size <= text.size(); ++size) {
    const auto config = parse_kernel_config(text.substr(0, size));
    EXPECT_EQ(config && config->whole, config && config->move_notify == Tristate::yes) << size;
  }
}

TEST(SymbolScan, GivesTheSameAnswerHoweverTheTextIsDivided) {
  const std::string text = "0 T pci_p2pdma_enable_store\n" + std::string(3000, 'x') +
                           "\n0 T dma_buf_invalidate_mappings_not\n0 T _etext";
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    SymbolScan scan;
    for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
      size = random() % 60;
      scan.feed(std::string_view(text).substr(at, size));
    }
    scan.finish();
    ASSERT_TRUE(scan.has_p2pdma() && !scan.has_move_notify() && scan.is_complete()) << round;
  }
}

TEST(AcsControl, TellsAbsentFromUnreadableAndEndsOnALoop) {
  EXPECT_FALSE(find_acs_control(std::string(64, '\0')));
  EXPECT_FALSE(find_acs_control(std::string(4096, '\xff')));
  EXPECT_EQ(find_acs_control(std::string(256, '\0')), 0);
  std::string config(4096, '\0');
  config[0x100] = 1;
  config[0x103] = 0x10;  // The next capability is this one.
  EXPECT_EQ(find_acs_control(config), 0);
}

}  // namespace
}  // namespace dmaready
