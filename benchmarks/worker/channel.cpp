#include "benchmarks/worker/channel.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace dmaready {

void Channel::send(const Reply& reply) {
  const std::scoped_lock lock(mutex_);
  if (std::holds_alternative<Step>(reply) || std::holds_alternative<Done>(reply)) {
    for (const LoadedLibrary& library : libraries_.collect_new_libraries()) write(library);
  }
  write(reply);
}

void Channel::write(const Reply& reply) const {
  // With nobody listening there is no reason to keep the GPU.
  if (::dprintf(descriptor_, "%s\n", encode(reply).c_str()) < 0) ::_exit(EXIT_FAILURE);
}

Answer Channel::await_answer() {
  while (!unread_.contains('\n')) {
    std::array<char, 4096> chunk;
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, chunk.data(), chunk.size()));
    if (count <= 0) ::_exit(EXIT_FAILURE);
    unread_.append(chunk.data(), static_cast<std::size_t>(count));
  }
  const std::size_t end = unread_.find('\n');
  auto answer = decode_answer(std::string_view(unread_).substr(0, end));
  if (!answer) ::_exit(EXIT_FAILURE);
  unread_.erase(0, end + 1);
  return std::move(*answer);
}

Answer Channel::ask_daemon(const Question& question) {
  send(question);
  return await_answer();
}

std::string Channel::relay(std::string text) {
  send(Relay{std::move(text)});
  return std::get<Relay>(await_answer()).text;
}

}  // namespace dmaready
