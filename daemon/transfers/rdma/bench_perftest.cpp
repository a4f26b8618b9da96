#include "daemon/transfers/rdma/bench_perftest.h"

#include <utility>

#include "core/protocol/record_request.h"
#include "daemon/workers/line_socket.h"
#include "daemon/workers/relayer.h"

namespace dmaready {

Result<> PerftestPartner::send(std::string_view line) {
  if (!line.starts_with(Relayer::kRelay)) {
    answers_.emplace_back(line == Relayer::kAlive ? Relayer::kAlive : Relayer::kStayed);
    return {};
  }
  const auto request = decode_record_request(line.substr(Relayer::kRelay.size()));
  const auto sent =
      request ? send_at_once(socket_.get(), request->send) : make_error("the worker asked for no record");
  if (sent) expected_ = request->receive;
  if (!sent) lost_ = sent.error();
  return sent;
}

Result<std::optional<std::string>> PerftestPartner::receive() {
  if (expected_ && record_.size() < *expected_) {
    const auto more = receive_some(socket_.get(), record_, *expected_ - record_.size());
    if (!more) lost_ = more.error();
  }
  if (lost_) return make_error("{}; perftest's own output says why", lost_->message);
  if (record_.size() == expected_) {
    expected_.reset();
    return std::string(Relayer::kRelay) + to_hex(std::exchange(record_, {}));
  }
  if (answers_.empty()) return std::nullopt;
  std::string answer = std::move(answers_.front());
  answers_.pop_front();
  return answer;
}

}  // namespace dmaready
