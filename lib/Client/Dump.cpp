//===- Dump.cpp - Keeps a run for replay ----------------------------------===//

#include "Client/Npz.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/StatusMacros.h"
#include "treadle/Client/Client.h"

#include "absl/strings/str_cat.h"

#include <filesystem>
#include <fstream>

using namespace treadle;
namespace fs = std::filesystem;

/// Appends the leaves, in row-major order whatever their layout.
static absl::Status fetch(const Platform &platform,
                          absl::Span<const Argument> values,
                          HostTensors &arrays) {
  for (const Argument &value : values) {
    TREADLE_RETURN_IF_ERROR(fetch(platform, value.elements, arrays));
    if (!value.tensor)
      continue;
    if (value.tensor->isNull())
      return absl::InvalidArgumentError(
          absl::StrCat("array ", arrays.size(), " is null"));
    Device *device = &platform.getDefaultDevice();
    if (Tensor *tensor = value.tensor->getDeviceTensor()) {
      // This refuses tuples, which have no element type.
      TREADLE_RETURN_IF_ERROR(tensor->getBuffer().status());
      TREADLE_ASSIGN_OR_RETURN(Storage storage, tensor->getStorage());
      TREADLE_ASSIGN_OR_RETURN(device,
                               platform.getDevice(storage.deviceOrdinal));
    }
    const Shape &stored = value.tensor->getShape();
    TREADLE_ASSIGN_OR_RETURN(Shape shape, Shape::array(stored.getElementType(),
                                                       stored.getDimensions()));
    auto buffer = std::make_shared<Buffer>(std::make_shared<HostAllocator>(),
                                           shape.getByteSize());
    TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());
    TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Event> done,
                             download(device->getTransferStream(),
                                      *value.tensor, data, shape.getStrides()));
    TREADLE_RETURN_IF_ERROR(done->wait());
    arrays.push_back(std::make_shared<HostTensor>(
        HostTensor{std::move(shape), std::move(buffer)}));
  }
  return absl::OkStatus();
}

static absl::Status save(const Platform &platform,
                         absl::Span<const Argument> values,
                         const fs::path &path) {
  HostTensors arrays;
  TREADLE_RETURN_IF_ERROR(fetch(platform, values, arrays));
  return writeNpz(path, arrays);
}

absl::StatusOr<Launch> Client::runAndDump(const LocalExecutable &executable,
                                          absl::Span<const Argument> arguments,
                                          const std::string &folder,
                                          const RunOptions &options) const {
  fs::path path = folder;
  std::error_code failure;
  fs::create_directories(path, failure);
  // Remove an earlier dump's outputs, which could be mistaken for this run's if
  // it fails.
  if (!failure)
    fs::remove(path / "outputs.npz", failure);
  if (failure)
    return absl::ErrnoToStatus(failure.value(),
                               absl::StrCat("cannot dump to ", folder));
  if (!(std::ofstream(path / "program", std::ios::binary)
        << executable.getProgram().source << std::flush))
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot dump to ", folder));
  TREADLE_RETURN_IF_ERROR(save(*platform, arguments, path / "inputs.npz"));

  TREADLE_ASSIGN_OR_RETURN(Launch launch, executable.run(arguments, options));
  std::vector<Argument> results(launch.results.begin(), launch.results.end());
  TREADLE_RETURN_IF_ERROR(save(*platform, results, path / "outputs.npz"));
  return launch;
}
