#include "benchmarks/gpu/placement.h"

#include <format>
#include <random>

#include <gtest/gtest.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

constexpr std::uint64_t kPlacedMib = 1 << 20;
constexpr std::string_view kPlacedGpu = "0000:05:00.0";

std::string drm_client(int id, std::string_view memory, std::string_view gpu = kPlacedGpu) {
  return std::format("pos:\t0\ndrm-driver:\tamdgpu\ndrm-client-id:\t{}\ndrm-pdev:\t{}\n{}", id, gpu, memory);
}

TEST(ReadPlacement, SumsThisGpusClientsOnceEach) {
  const Tree tree;
  const std::string_view legacy = "drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t1024 KiB\n";
  tree.write("/0", "pos:\t0\nflags:\t02\n");
  tree.write("/5", drm_client(1, legacy));
  tree.write("/6", drm_client(1, legacy));
  tree.write("/7", drm_client(2, "drm-resident-vram:\t8 MiB\ndrm-resident-gtt:\t0\n"));
  tree.write("/8", drm_client(3, legacy, "0000:15:00.0"));
  EXPECT_EQ(read_placement(tree.path(), kPlacedGpu), (Placement{10 * kPlacedMib, kPlacedMib}));
  EXPECT_EQ(read_placement(tree.path(), "0000:25:00.0"), std::nullopt);
  EXPECT_EQ(read_placement(tree.path() + "/absent", kPlacedGpu), std::nullopt);
}

TEST(ReadPlacement, TakesNoFigureFromAFieldWithALetterInIt) {
  const Tree tree;
  const std::string good = "drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t1024 KiB\n";
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string damaged = good;
    damaged[random() % good.size()] = "xyz\xff"[random() % 4];
    tree.write("/5", drm_client(1, damaged));
    const auto placement = read_placement(tree.path(), kPlacedGpu);
    ASSERT_TRUE(!placement || *placement == (Placement{2 * kPlacedMib, kPlacedMib})) << damaged;
  }
}

// Each sample is MiB of VRAM and of GTT; the buffer has 4.
Tristate residence_of(std::array<Placement, 4> samples, bool integrated = false) {
  for (auto& sample : samples) sample = {sample.vram_bytes * kPlacedMib, sample.gtt_bytes * kPlacedMib};
  return evaluate_residence({samples[0], samples[1], samples[2], samples[3]}, 4 * kPlacedMib, integrated)
      .in_vram;
}

TEST(JudgeResidence, YesOnlyIfTheBufferWasInVramThroughout) {
  EXPECT_EQ(residence_of({{{100, 6}, {104, 6}, {120, 38}, {120, 39}}}), Tristate::yes);
  EXPECT_EQ(residence_of({{{100, 6}, {104, 6}, {104, 6}, {100, 10}}}), Tristate::no);
  EXPECT_EQ(evaluate_residence({}, 4 * kPlacedMib, false).in_vram, Tristate::unknown);
}

TEST(JudgeResidence, HalfTheEvidenceIsUnknown) {
  EXPECT_EQ(residence_of({{{100, 6}, {104, 6}, {104, 6}, {104, 10}}}), Tristate::unknown);
  EXPECT_EQ(residence_of({{{100, 6}, {104, 6}, {104, 6}, {100, 6}}}), Tristate::unknown);
  EXPECT_EQ(residence_of({{{100, 6}, {104, 6}, {100, 10}, {100, 10}}}), Tristate::unknown);
  EXPECT_EQ(residence_of({{{0, 0}, {0, 0}, {0, 0}, {0, 0}}}), Tristate::unknown);
}

TEST(JudgeResidence, ABufferBornInHostMemoryIsDirectOnlyOnAnApu) {
  const std::array<Placement, 4> samples = {{{100, 6}, {100, 10}, {100, 10}, {100, 10}}};
  EXPECT_EQ(residence_of(samples), Tristate::unknown);
  EXPECT_EQ(residence_of(samples, true), Tristate::yes);
}

}  // namespace
}  // namespace dmaready
