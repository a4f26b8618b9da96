#include "daemon/config/option.h"

#include <gmock/gmock.h>

#include "daemon/cli/command.h"
#include "daemon/transfers/kinds.h"

namespace dmaready {
namespace {

TEST(Option, NamesAndPercentagesAreTakenAsPeopleSpellThem) {
  EXPECT_THAT(make_list_parser(parse_name<Capability>)("gpu-rdma, GPU_RDMA,gpu_rdma_direct").value(),
              testing::ElementsAre(Capability::gpu_rdma, Capability::gpu_rdma_direct));
  EXPECT_EQ(parse_percent("80%").value(), 80);
  EXPECT_EQ(parse_percent("37.5").value(), 37.5);
  for (const char* bad : {"", "%", "101%", "80%%", "nan"}) EXPECT_FALSE(parse_percent(bad)) << bad;
}

TEST(Option, ItsShapeSurvivesListsAndFurtherSteps) {
  std::vector<LogFormat> formats;
  const auto unchanged = [](std::vector<LogFormat> value) -> Result<std::vector<LogFormat>> { return value; };
  const Option option{.apply = store(formats, make_list_parser(parse_name<LogFormat>).then(unchanged))};
  EXPECT_TRUE(option.is_list());
  EXPECT_THAT(option.apply.get_shape().choices, testing::ElementsAre("text", "json"));
}

TEST(Option, TheHelpOfEveryOneAgreesWithItsShape) {
  Settings settings;
  const Kinds kinds = make_all_kinds();
  const auto commands = make_all_commands(kinds);
  Options options;
  for (const auto group : kSettingGroups) options.append_range(make_setting_options(settings, kinds, group));
  for (const Command& command : commands) options.append_range(command.options);
  for (const Option& option : options) {
    // Arguments are given as separate words, with no commas.
    EXPECT_EQ(option.is_list() && !option.positional, option.value_name.ends_with(",...")) << option.name;
    EXPECT_EQ(option.apply.get_shape().kind == ValueKind::directory, option.value_name.starts_with("DIR"))
        << option.name;
  }
}

}  // namespace
}  // namespace dmaready
