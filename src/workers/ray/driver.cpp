#include "workers/ray/driver.h"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "workers/channel.h"

namespace tablecast::run {
namespace {

constexpr std::size_t last_words_bytes = 2000;

// Appends all that is there now. False once the other end has closed.
bool drain(const Descriptor& socket, std::string& text) {
  std::array<char, 1 << 16> buffer;
  while (true) {
    const auto count = ::recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
    text.append(buffer.data(), count);
    if (std::cmp_less(count, buffer.size())) return true;
  }
}

}  // namespace

RayDriver::RayDriver(Command command)
    : command_(std::move(command)),
      wake_(::eventfd(0, EFD_CLOEXEC)),
      thread_([this](const std::stop_token& stop) { keep_running(stop); }) {}

std::string RayDriver::exchange(Json task, RunLog& log, TimeLimit& time) {
  Pending call{.log = &log};
  Lock lock(mutex_);
  const auto id = ++last_id_;
  task["id"] = id;
  post(task);
  pending_[id] = &call;
  changed_.notify_all();
  const auto wait = [&](const std::stop_token& stop, const auto& is_done) {
    if (!changed_.wait(lock, stop, is_done)) fail(Code::canceled, "Stopped");
  };
  try {
    wait(time.stop(), [&] { return call.has_started || call.has_ended(); });
    time.spend([&](const std::stop_token& stop) { wait(stop, [&] { return call.has_ended(); }); });
  } catch (const std::exception&) {
    if (pending_.erase(id) != 0) post({{"id", id}, {"cancel", true}});
    throw;
  }
  if (call.fault) throw Error(*call.fault);
  return std::move(*call.reply);
}

void RayDriver::post(const Json& message) {
  unsent_ += framed(to_text(message));
  ::eventfd_write(wake_.get(), 1);
}

void RayDriver::keep_running(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { ::eventfd_write(wake_.get(), 1); });
  while (!stop.stop_requested()) {
    std::string cause;
    try {
      cause = serve(stop);
    } catch (const std::exception& error) {
      cause = error.what();
    }
    if (!stop.stop_requested()) log_error(cause);
    Lock lock(mutex_);
    for (const auto& entry : std::exchange(pending_, {})) entry.second->fault.emplace(Code::unavailable, cause);
    unsent_.clear();
    changed_.notify_all();
    changed_.wait(lock, stop, [this]() REQUIRES(mutex_) { return !pending_.empty(); });
  }
}

std::string RayDriver::serve(const std::stop_token& stop) {
  auto [channel, their_channel] = connected_pair();
  auto [output, their_output] = connected_pair();
  Command command = command_;
  command.channel = their_channel.get();
  command.output = their_output.get();
  ChildProcess process(command);
  their_channel = Descriptor();
  their_output = Descriptor();

  std::string sending;
  std::string received;
  std::string last_words;
  bool is_printing = true;
  for (bool is_open = true; is_open && !stop.stop_requested();) {
    if (sending.empty()) {
      const Lock lock(mutex_);
      sending.swap(unsent_);
    }
    const auto wanted = static_cast<short>(sending.empty() ? POLLIN : POLLIN | POLLOUT);
    std::array<pollfd, 3> waits{
        {{channel.get(), wanted, 0}, {is_printing ? output.get() : -1, POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    ::poll(waits.data(), waits.size(), -1);
    if (eventfd_t count = 0; waits[2].revents != 0) ::eventfd_read(wake_.get(), &count);
    if ((waits[0].revents & POLLOUT) != 0) {
      const auto sent = ::send(channel.get(), sending.data(), sending.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (sent > 0) sending.erase(0, sent);
    }
    is_open = drain(channel, received);
    take_messages(received);
    if (waits[1].revents != 0 || !is_open) is_printing = drain(output, last_words);
    if (last_words.size() > last_words_bytes) last_words.erase(0, last_words.size() - last_words_bytes);
  }
  return formatted("The Ray driver ended, with {}. {}", process.stop(), trim(last_words));
}

void RayDriver::take_messages(std::string& received) {
  std::string_view rest = received;
  while (const auto message = take_message(rest)) dispatch(JsonObject(parse_json(*message)));
  received.erase(0, received.size() - rest.size());
}

void RayDriver::dispatch(const JsonObject& message) {
  const Lock lock(mutex_);
  const auto found = pending_.find(message.optional_integer("id").value_or(0));
  if (found == pending_.end()) return;  // It was given up.
  Pending& call = *found->second;
  if (const auto text = message.optional_text("log")) call.log->append(*text);
  if (const auto fault = message.optional_object("fault")) {
    call.fault.emplace(parse_code(fault->text("code")), fault->text("message"));
  }
  call.has_started |= message.flag("started");
  call.reply = message.optional_text("reply");
  if (call.has_ended()) pending_.erase(found);
  changed_.notify_all();
}

}  // namespace tablecast::run
