#include "daemon/config/log.h"

#include <format>

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "core/base/clock.h"
#include "core/base/json.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

class LineFormatter final : public spdlog::formatter {
 public:
  explicit LineFormatter(LogFormat format) : format_(format) {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const auto since_epoch = std::chrono::floor<std::chrono::milliseconds>(entry.time.time_since_epoch());
    std::string time = format_time(std::chrono::floor<std::chrono::seconds>(entry.time));
    time.insert(time.size() - 1, std::format(".{:03}", since_epoch.count() % 1000));
    const auto level_name = spdlog::level::to_string_view(entry.level);
    const std::string level(level_name.begin(), level_name.end());
    const std::string message(entry.payload.begin(), entry.payload.end());
    const std::string line = format_ == LogFormat::json
                                 ? to_text({{"time", time}, {"level", level}, {"message", message}})
                                 : std::format("{} {:<7} {}", time, level, sanitize_text(message));
    out.append(line);
    out.push_back('\n');
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<LineFormatter>(format_);
  }

 private:
  LogFormat format_;
};

}  // namespace

void start_logging(LogLevel level, LogFormat format) {
  auto logger = spdlog::stderr_logger_mt("dmaready");
  logger->set_formatter(std::make_unique<LineFormatter>(format));
  logger->set_level(spdlog::level::from_str(std::string(get_name(level))));
  spdlog::set_default_logger(std::move(logger));
}

std::shared_ptr<void> log_in_background() {
  constexpr std::size_t kMaxWaitingLines = 256;
  auto pool = std::make_shared<spdlog::details::thread_pool>(kMaxWaitingLines, 1);
  const auto direct = spdlog::default_logger();
  const auto queued = std::make_shared<spdlog::async_logger>(direct->name(), direct->sinks().front(), pool,
                                                             spdlog::async_overflow_policy::overrun_oldest);
  queued->set_level(direct->level());
  spdlog::set_default_logger(queued);
  // The queued logger is kept until the pool's thread, which uses it, has ended.
  return {nullptr, [pool = std::move(pool), direct, queued](void*) mutable {
            spdlog::set_default_logger(direct);
            pool.reset();
          }};
}

}  // namespace dmaready
