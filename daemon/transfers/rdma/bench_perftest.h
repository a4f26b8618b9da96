#pragma once

#include <deque>
#include <optional>
#include <string>

#include "core/base/descriptor.h"
#include "daemon/workers/partner.h"

namespace dmaready {

// Stands where the other parent would, when the other end is ib_write_bw or ib_read_bw. It moves the bytes
// that the worker's RecordRequests ask for, and stays to the end unless bytes that are needed never come.
class PerftestPartner final : public Partner {
 public:
  explicit PerftestPartner(Descriptor socket) : socket_(std::move(socket)) {}

  int get_descriptor() const override { return expected_ ? socket_.get() : -1; }
  Result<> send(std::string_view line) override;
  Result<std::optional<std::string>> receive() override;

 private:
  Descriptor socket_;
  std::deque<std::string> answers_;
  std::optional<std::size_t> expected_;
  std::string record_;
  std::optional<Error> lost_;
};

}  // namespace dmaready
