//===- Progress.h - Shows that a tool is still at work --------------------===//

#ifndef TREADLE_CLIENT_PROGRESS_H
#define TREADLE_CLIENT_PROGRESS_H

#include <condition_variable>
#include <cstdio>
#include <string>
#include <thread>
#include <unistd.h>

namespace treadle {

/// While it lives, and if standard error is a terminal, a line there says what
/// has been going on for more than a second.
class Progress {
public:
  explicit Progress(std::string activity) {
    if (isatty(STDERR_FILENO))
      ticker = std::jthread(tick, std::move(activity));
  }

private:
  static void tick(const std::stop_token &stop, const std::string &activity) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    int seconds = 0;
    while (!never.wait_for(lock, stop, std::chrono::seconds(1),
                           [&] { return stop.stop_requested(); }))
      std::fprintf(stderr, "\r%s: %d s", activity.c_str(), ++seconds);
    if (seconds != 0)
      std::fputs("\r\033[K", stderr);
  }

  std::jthread ticker;
};

} // namespace treadle

#endif // TREADLE_CLIENT_PROGRESS_H
