#include "benchmarks/worker/pattern.h"

#include <algorithm>
#include <random>
#include <vector>

#include <gmock/gmock.h>

namespace dmaready {
namespace {

using testing::HasSubstr;
using testing::Optional;

std::vector<std::byte> filled(const Pattern& pattern, std::size_t size, std::uint64_t position = 0) {
  std::vector<std::byte> bytes(size);
  pattern.fill(bytes, position);
  return bytes;
}

TEST(Pattern, AnyPieceEqualsThatPartOfTheWhole) {
  const Pattern pattern(1);
  const auto whole = filled(pattern, 1024);
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::size_t position = random() % 512;
    const auto piece = std::span(whole).subspan(position, random() % 512);
    ASSERT_TRUE(std::ranges::equal(filled(pattern, piece.size(), position), piece)) << position;
    ASSERT_EQ(pattern.find_mismatch(piece, position), std::nullopt);
  }
}

TEST(Pattern, FindsAnyFlippedBit) {
  const Pattern pattern(2);
  auto bytes = filled(pattern, 205, 3);
  for (std::size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    bytes[bit / 8] ^= std::byte{1} << bit % 8;
    ASSERT_THAT(pattern.find_mismatch(bytes, 3),
                Optional(HasSubstr("1 of 205 bytes are wrong; offset " + std::to_string(3 + bit / 8) + " ")));
    bytes[bit / 8] ^= std::byte{1} << bit % 8;
  }
}

TEST(Pattern, TellsPoisonFromDamage) {
  const Pattern pattern(3);
  auto bytes = filled(pattern, 1000, 5);
  pattern.poison(std::span(bytes).subspan(900), 905);
  EXPECT_EQ(pattern.find_mismatch(bytes, 5), "100 of 1000 bytes never arrived, the first at offset 905");
  pattern.poison(bytes, 5);
  EXPECT_EQ(pattern.find_mismatch(bytes, 5), "none of 1000 bytes arrived");
}

TEST(Pattern, RejectsShiftedAndStaleData) {
  const Pattern pattern = Pattern::generate_random();
  for (int power = 0; power < 50; ++power) {
    EXPECT_TRUE(pattern.find_mismatch(filled(pattern, 64, std::uint64_t{1} << power))) << power;
  }
  EXPECT_TRUE(pattern.find_mismatch(filled(Pattern::generate_random(), 64)));
  EXPECT_TRUE(Pattern(0).find_mismatch(std::vector<std::byte>(64)));
}

}  // namespace
}  // namespace dmaready
