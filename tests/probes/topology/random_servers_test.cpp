// Random servers, and random faults, repairs and reboots. The oracle is what was planted.
// --gtest_random_seed=N tries other servers.
#include <algorithm>
#include <format>
#include <functional>
#include <random>

#include <gmock/gmock.h>

#include "tests/rigs/server.h"

namespace dmaready {
namespace {

using NetworkPort = Server::NetworkPort;

class RandomServer : public Server {
 public:
  explicit RandomServer(unsigned seed) : random_(seed) {
    // GPUs and cards in each place, and whether the place is a switch or a NUMA node.
    constexpr std::tuple<int, int, bool> kShapes[] = {
        {1, 1, true}, {1, 1, true},  {2, 2, true},  {1, 2, true},  {2, 1, true},
        {4, 1, true}, {4, 4, false}, {2, 2, false}, {4, 1, false}, {4, 3, false}};
    const auto [gpus_in_each, cards_in_each, switched] = kShapes[below(std::size(kShapes))];
    const int count = below(2) == 0 ? 4 : 8;
    const int functions = 1 + below(2);
    const bool both_cabled = below(2) == 0;
    std::vector<std::string> switches;
    for (int place = 0; place < count / gpus_in_each; ++place) {
      const std::string above = switched ? switches.emplace_back(add_switch()) : "";
      for (int gpu = 0; gpu < gpus_in_each; ++gpu)
        add_gpu(switched ? add_bridge(above) : "", switched ? 0 : place);
      for (int card = 0; card < cards_in_each; ++card) {
        true_rails.push_back(&add_card(switched ? add_bridge(above) : "", functions, switched ? 0 : place));
        if (functions == 2 && both_cabled) true_rails.push_back(&ports.back());
        if (functions == 2 && !both_cabled) set(ports.back(), &NetworkPort::up, false);
      }
    }
    // A front-end card with a narrower link, anywhere.
    if (below(2) == 0) {
      NetworkPort& front = add_other(
          add_bridge(switched && below(2) == 0 ? switches[below(switches.size())] : ""), 2, "0x16d7", 100);
      write(front.path + "/max_link_width", "8");
    }
    // Storage NICs of the rails' own model: far off at full rate, or beside a GPU at a lower one.
    if (switched && below(2) == 0)
      add_other(add_bridge(below(2) == 0 ? add_switch() : ""), functions, "0x1760", 400);
    has_near_spare = switched && gpus_in_each <= cards_in_each && below(3) == 0;
    if (has_near_spare) add_other(add_bridge(switches[below(switches.size())]), functions, "0x1760", 100);
    each_has_its_own = gpus_in_each <= cards_in_each;
  }

  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }

  // Drivers and links come up in any order, and nothing fails for that.
  void boot(bool is_healthy) {
    reboot();
    set_booting(true);
    std::vector<std::function<void()>> events;
    for (NetworkPort& port : ports) {
      events.emplace_back([this, &port, was = port.has_rdma] { set(port, &NetworkPort::has_rdma, was); });
      events.emplace_back([this, &port, was = port.up] { set(port, &NetworkPort::up, was); });
      port.up = false;
      set(port, &NetworkPort::has_rdma, false);
    }
    std::ranges::shuffle(events, random_);
    for (const auto& event : events) {
      event();
      if (below(events.size()) >= 4) continue;
      const auto observed = failed_preconditions();
      if (is_healthy) {
        EXPECT_THAT(observed, testing::Each(testing::Not(testing::StartsWith("fail"))));
      }
    }
    set_booting(false);
  }

  // Returns its repair.
  std::function<void()> plant(int fault) {
    NetworkPort& rail = *true_rails[below(true_rails.size())];
    Function& gpu = gpus[below(gpus.size())];
    story += std::format("fault {} in {} or {}; ", fault, rail.name, gpu.address());
    const auto change = [this](auto& device, auto member, auto bad, auto good) {
      set(device, member, bad);
      return std::function<void()>([this, &device, member, good] { set(device, member, good); });
    };
    rail.in_pod = false;
    switch (fault) {
      case 0:
        return change(rail, &NetworkPort::up, false, true);
      case 1:
        return change(rail, &NetworkPort::has_rdma, false, true);
      case 2:
        return change(rail, &NetworkPort::gigabits, 25, 400);
      case 3:
        return change(gpu, &Function::present, false, true);
      default:
        return change(rail, &Function::present, false, true);
    }
  }
  static constexpr int kFaults = 5;

  void expect_verdict(bool is_healthy) {
    const HostScan observed = scan(Seconds(7200));
    std::vector<std::string> failures;
    for (const FailedPrecondition& failed_precondition : observed.failed_preconditions) {
      if (failed_precondition.problem.status == Status::fail ||
          (is_healthy && failed_precondition.problem.status != Status::skipped))
        failures.push_back(failed_precondition.problem.message);
    }
    EXPECT_EQ(failures.empty(), is_healthy) << story << testing::PrintToString(failures);
    if (!is_healthy) return;
    std::set<std::string> found;
    std::set<PciAddress> served;
    for (const Pair& pair : observed.pairs) {
      found.insert(pair.port.card->to_string());
      served.insert(pair.gpu);
    }
    std::set<std::string> expected;
    for (const NetworkPort* rail : true_rails) expected.insert(rail->address());
    EXPECT_EQ(found, expected) << story;
    EXPECT_EQ(served.size(), gpus.size()) << story;
    for (const Finding& finding : observed.findings) {
      EXPECT_TRUE(finding.get_status() != Status::warn || finding.get_reason() == Reason::memlock_low)
          << story << finding.get_message();
    }
  }

  std::vector<NetworkPort*> true_rails;
  std::vector<NetworkPort*> others;
  bool has_near_spare = false;
  bool each_has_its_own = false;
  std::string story;

 private:
  NetworkPort& add_other(const std::string& above, int functions, const std::string& model, int gigabits) {
    NetworkPort& first = add_card(above, functions, 0, model);
    for (auto port = ports.end() - functions; port != ports.end(); ++port) {
      port->gigabits = gigabits;
      set(*port, &NetworkPort::up, below(2) == 0);
      others.push_back(&*port);
    }
    return first;
  }

  std::minstd_rand random_;
};

unsigned seed_of(unsigned round) {
  return 7919 * (static_cast<unsigned>(GTEST_FLAG_GET(random_seed)) * 1000 + round + 1);
}

TEST(RandomServers, FailWhileAFaultIsInForceAndOnlyThen) {
  for (unsigned round = 0; round < 12 && !HasFailure(); ++round) {
    RandomServer server(seed_of(round));
    SCOPED_TRACE(round);
    server.boot(true);
    server.expect_verdict(true);
    std::vector<std::function<void()>> repairs;
    for (int step = 0; step < 14 && !HasFailure(); ++step) {
      const int event = server.below(10);
      server.story += std::format("event {}; ", event);
      if (event < 3) {
        repairs.push_back(server.plant(server.below(RandomServer::kFaults)));
      } else if (event < 6) {
        for (const auto& repair : std::exchange(repairs, {})) repair();
      } else if (event == 6) {
        server.boot(repairs.empty());
      } else if (event == 7 && repairs.empty()) {
        NetworkPort& rail = *server.true_rails[server.below(server.true_rails.size())];
        server.set(rail, &NetworkPort::in_pod, !rail.in_pod);
      } else if (event == 8 && !server.others.empty()) {
        NetworkPort& other = *server.others[server.below(server.others.size())];
        server.set(other, &NetworkPort::up, !other.up);
      } else {
        NetworkPort& port = server.ports[server.below(server.ports.size())];
        server.remove("/sys/class/infiniband/" + port.name);
        server.set(port, &NetworkPort::name, port.name + "x");
      }
      server.expect_verdict(repairs.empty());
    }
  }
}

// With no memory, only the rest of the server shows what is wrong.
TEST(RandomServers, ShowAFaultFromBeforeTheFirstStart) {
  int tried = 0;
  for (unsigned round = 100; round < 120 && !HasFailure(); ++round) {
    RandomServer server(seed_of(round));
    SCOPED_TRACE(round);
    server.expect_verdict(true);
    if (server.has_near_spare || !server.each_has_its_own || server.gpus.size() < 8) continue;
    for (int fault = 0; fault < RandomServer::kFaults; ++fault, ++tried) {
      server.memory = {};
      const auto repair = server.plant(fault);
      server.expect_verdict(false);
      repair();
      server.expect_verdict(true);
    }
  }
  EXPECT_GT(tried, 0);
}

}  // namespace
}  // namespace dmaready
