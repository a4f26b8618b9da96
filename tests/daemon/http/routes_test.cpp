#include "daemon/http/routes.h"

#include <format>
#include <random>
#include <vector>

#include <gmock/gmock.h>

namespace dmaready {
namespace {

struct RoutesTest : testing::Test, DaemonControl {
  std::shared_ptr<const Publication> get_publication() const override { return published; }
  Result<std::uint64_t> retest(const std::string& /*peer*/) override {
    return paused ? make_error("paused") : Result<std::uint64_t>(take("retest"));
  }
  std::uint64_t pause(Seconds length) override { return take(std::format("pause {}", length.count())); }
  bool has_peer_tests() const override { return false; }
  void accept_peer(Descriptor /*socket*/) override {}
  std::uint64_t forget() override { return take("forget"); }
  std::uint64_t add_corruption(const Finding& corrupt) override {
    return take(corrupt.subject.get_devices());
  }

  std::uint64_t take(std::string order) {
    orders.push_back(std::move(order));
    return orders.size();
  }
  HttpReply get(std::string_view target) const { return routes.handle_request({"GET", target}); }
  HttpReply post(std::string_view target) const {
    return routes.handle_request({"POST", target, "Bearer secret"});
  }

  std::shared_ptr<Report> report = std::make_shared<Report>();
  std::shared_ptr<Publication> published =
      std::make_shared<Publication>(Publication{report, "health", "metrics\n"});
  std::vector<std::string> orders;
  bool paused = false;
  bool publish_failing = false;
  Routes routes{*this, "secret", [this] { return publish_failing; }};
};

TEST_F(RoutesTest, EachProbeAnswersItsOwnQuestion) {
  const auto statuses = [this] {
    return std::vector{get("/healthz").status, get("/selfz").status, get("/readyz").status};
  };
  EXPECT_THAT(statuses(), testing::ElementsAre(200, 200, 503));
  report->ready = Tristate::yes;
  EXPECT_THAT(statuses(), testing::ElementsAre(200, 200, 200));
  report->own_fault = Finding({}, Problem{Status::skipped, Reason::runtime_missing, "no\nlibrary"});
  EXPECT_THAT(statuses(), testing::ElementsAre(200, 503, 200));
  EXPECT_EQ(get("/selfz").body, "runtime_missing: no library\n");
}

TEST_F(RoutesTest, AScrapeShowsThatPublishingFails) {
  EXPECT_EQ(get("/metrics?any=thing").body, "metrics\n");
  publish_failing = true;
  EXPECT_THAT(std::string(get("/metrics").body), testing::EndsWith("\ndmaready_publish_failing 1\n"));
}

TEST_F(RoutesTest, AnOrderIsAnsweredOnceItIsInAPublication) {
  for (const char* target : {"/v1/pause", "/v1/pause?for=1h%33%30m&", "/v1/resume", "/v1/forget"}) {
    const HttpReply waiting = post(target);
    ASSERT_TRUE(waiting.wait_for) << target;
    EXPECT_FALSE(routes.try_finish(waiting));
    ++published->orders_done;
    EXPECT_EQ(routes.try_finish(waiting).value().body, "health");
  }
  EXPECT_THAT(orders, testing::ElementsAre("pause 3600", "pause 5400", "pause 0", "forget"));
}

TEST_F(RoutesTest, ARetestWaitsOnlyIfAsked) {
  EXPECT_EQ(post("/v1/retest").status, 202);
  const HttpReply waiting = post("/v1/retest?wait=true");
  published->retests_finished = 1;
  EXPECT_FALSE(routes.try_finish(waiting));
  published->retests_finished = 2;
  EXPECT_TRUE(routes.try_finish(waiting));
  paused = true;
  EXPECT_EQ(post("/v1/retest").status, 409);
}

TEST_F(RoutesTest, ARefusedRequestGivesNoOrder) {
  for (const char* target : {"/v1/pause?for=", "/v1/pause?for=0", "/v1/pause?until=1h", "/v1/pause?for=%zz",
                             "/v1/forget?all=1", "/v1/resume?=1", "/v1/retest?wait=maybe", "v1/forget"}) {
    EXPECT_EQ(post(target).status, 400) << target;
  }
  EXPECT_EQ(get("/v1/forget").status, 405);
  EXPECT_EQ(post("/v1/forget/").status, 404);
  EXPECT_EQ(routes.handle_request({"POST", "/v1/forget", "Bearer secre"}).status, 401);
  EXPECT_EQ(Routes(*this, "", [] { return false; }).handle_request({"POST", "/v1/forget", "Bearer "}).status,
            403);
  EXPECT_THAT(orders, testing::IsEmpty());
}

TEST(HttpTargetProperty, EscapedTextComesBackUnchanged) {
  std::mt19937 random(5);
  for (int round = 0; round < 500; ++round) {
    std::string text(1 + random() % 8, '\0');
    for (char& byte : text) byte = static_cast<char>(random());
    const auto target = parse_target(std::format("/a{0}?{0}={0}", escape_url(text))).value();
    ASSERT_EQ(target.path, "/a" + text);
    ASSERT_THAT(target.query, testing::ElementsAre(testing::Pair(text, text)));
  }
}

TEST_F(RoutesTest, TakesOnlyCorruptionOfAGpuAndOnlyWithTheToken) {
  const auto status = [this](std::string_view body, std::string_view token = "Bearer secret") {
    return routes.handle_request({"POST", "/v1/corruption", token, body}).status;
  };
  const char* const sound =
      R"({"name": "rdma", "gpu": "05:00.0", "status": "fail", "reason": "data_mismatch"})";
  EXPECT_EQ(status(sound, ""), 401);
  EXPECT_EQ(status(R"({"name": "rdma", "status": "fail", "reason": "data_mismatch"})"), 400);
  EXPECT_EQ(status(R"({"name": "rdma", "gpu": "05:00.0", "status": "pass"})"), 400);
  EXPECT_EQ(status(R"({"name": "platform", "gpu": "05:00.0", "status": "fail", "reason": "data_mismatch"})"),
            400);
  EXPECT_EQ(status(R"({"name": "rdma", "gpu": "05:00.0", "status": "fail", "reason": "data_mismatch",
                       "fault": "container"})"),
            400);
  EXPECT_EQ(status("[[["), 400);
  EXPECT_EQ(status(sound), 200);
  EXPECT_EQ(orders, std::vector<std::string>{"0000:05:00.0"});
}

}  // namespace
}  // namespace dmaready
