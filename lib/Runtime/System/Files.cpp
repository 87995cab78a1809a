//===- Files.cpp - Maps and replaces files on Linux -----------------------===//

#include "Runtime/System/OS.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

#include <cstdio>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

using namespace treadle;

static absl::Status getLastError() {
  int number = errno;
  return {absl::ErrnoToStatusCode(number),
          std::generic_category().message(number)};
}

absl::StatusOr<std::shared_ptr<const absl::string_view>>
os::mapFile(const std::string &path) {
  // Opening a pipe would otherwise wait for its writer.
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return getLastError();
  absl::Cleanup closeFile = [&] { close(file); };
  struct stat facts{};
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
    return absl::InvalidArgumentError("not a regular file");
  size_t size = facts.st_size;
  if (size == 0)
    return std::make_shared<absl::string_view>();
  void *data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED)
    return getLastError();
  return std::shared_ptr<const absl::string_view>(
      new absl::string_view(static_cast<char *>(data), size),
      [data](const absl::string_view *bytes) {
        munmap(data, bytes->size());
        delete bytes;
      });
}

void os::releaseFilePages(absl::string_view bytes) {
  if (bytes.empty())
    return;
  // A page that is shared with a neighbour goes too, and is mapped again from
  // the page cache when that is next read.
  size_t before = reinterpret_cast<uintptr_t>(bytes.data()) % getPageBytes();
  madvise(const_cast<char *>(bytes.data()) - before, before + bytes.size(),
          MADV_DONTNEED);
}

absl::Status os::replaceFile(const std::string &path,
                             std::span<const absl::string_view> parts) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode))
    return absl::InvalidArgumentError("not a regular file");
  // Unlike mkstemp, this leaves the permissions to the umask.
  std::string temporary;
  FILE *file = nullptr;
  for (int attempt = 0; !file; ++attempt) {
    temporary = absl::StrCat(path, ".", getpid(), "-", attempt);
    file = std::fopen(temporary.c_str(), "wxe");
    if (!file && errno != EEXIST)
      return getLastError();
  }
  absl::Status status;
  for (absl::string_view part : parts)
    if (status.ok() && !part.empty() &&
        std::fwrite(part.data(), part.size(), 1, file) != 1)
      status = getLastError();
  if (std::fclose(file) != 0)
    status.Update(getLastError());
  if (status.ok() && std::rename(temporary.c_str(), path.c_str()) != 0)
    status = getLastError();
  if (!status.ok())
    unlink(temporary.c_str());
  return status;
}
