//===- Npz.cpp - Reads and writes NumPy's archives of arrays --------------===//

#include "Client/Npz.h"

#include "Runtime/ArrayNames.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/Weights/NpyHeader.h"
#include "treadle/Runtime/WeightsFile.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

#include <zip.h>

using namespace treadle;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

std::string treadle::getArrayName(absl::Span<const std::string> names,
                                  size_t position) {
  return names.empty() ? namePosition(position) : names[position];
}

absl::StatusOr<HostTensors>
treadle::readNpz(const std::string &path,
                 const std::shared_ptr<Allocator> &allocator,
                 std::vector<std::string> &names) {
  TREADLE_ASSIGN_OR_RETURN(WeightsFile file, WeightsFile::open(path));
  HostTensors arrays;
  for (const std::string &name : file.getNames()) {
    TREADLE_ASSIGN_OR_RETURN(HostTensor array, file.copy(name, allocator));
    names.push_back(name);
    arrays.push_back(std::make_shared<HostTensor>(std::move(array)));
  }
  return arrays;
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static absl::StatusOr<Archive> createArchive(const std::string &path) {
  int code = 0;
  if (zip_t *archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code))
    return Archive(archive, zip_discard);
  if (code == ZIP_ER_OPNOTSUPP || code == ZIP_ER_RDONLY)
    return absl::InvalidArgumentError("not a regular file");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  absl::Cleanup release = [&] { zip_error_fini(&error); };
  return absl::InvalidArgumentError(zip_error_strerror(&error));
}

/// Returns the part of an .npy file that precedes its data, padded to a
/// multiple of 64 bytes.
static std::string formatPreamble(const Shape &shape) {
  std::string header = formatNpyHeader(shape);
  size_t unpadded = kNpyMagic.size() + 4 + header.size() + 1;
  header.append(-unpadded % 64, ' ').push_back('\n');
  std::string versionAndLength = {1, 0, static_cast<char>(header.size()),
                                  static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kNpyMagic, versionAndLength, header);
}

/// Writes an archive without members, for which libzip would delete the file
/// instead.
static absl::Status writeEmptyArchive(const std::string &path) {
  static constexpr char kEndRecord[22] = {'P', 'K', 5, 6};
  std::unique_ptr<zip_source_t, decltype(&zip_source_free)> file(
      zip_source_file_create(path.c_str(), 0, -1, nullptr), zip_source_free);
  if (!file)
    return absl::InvalidArgumentError("cannot be opened");
  if (zip_source_begin_write(file.get()) < 0 ||
      zip_source_write(file.get(), kEndRecord, sizeof(kEndRecord)) < 0 ||
      zip_source_commit_write(file.get()) < 0)
    return absl::InvalidArgumentError(
        zip_error_strerror(zip_source_error(file.get())));
  return absl::OkStatus();
}

static absl::Status writeArchive(const std::string &path,
                                 const HostTensors &arrays,
                                 absl::Span<const std::string> names) {
  // libzip reads these when the archive is closed.
  std::vector<std::string> preambles(arrays.size());
  TREADLE_ASSIGN_OR_RETURN(Archive archive, createArchive(path));
  if (arrays.empty())
    return writeEmptyArchive(path);
  auto reportFailure = [&] {
    return absl::InvalidArgumentError(zip_strerror(archive.get()));
  };

  for (size_t i = 0; i < arrays.size(); ++i) {
    preambles[i] = formatPreamble(arrays[i]->shape);
    TREADLE_ASSIGN_OR_RETURN(std::byte * data,
                             arrays[i]->buffer->materialize());
    zip_buffer_fragment_t parts[] = {
        {reinterpret_cast<zip_uint8_t *>(preambles[i].data()),
         preambles[i].size()},
        {reinterpret_cast<zip_uint8_t *>(data),
         arrays[i]->shape.getByteSize()}};
    zip_source_t *source =
        zip_source_buffer_fragment(archive.get(), parts, std::size(parts), 0);
    std::string member = getArrayName(names, i) + ".npy";
    if (zip_file_add(archive.get(), member.c_str(), source, 0) < 0) {
      zip_source_free(source);
      return reportFailure();
    }
    zip_set_file_compression(archive.get(), i, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0)
    return reportFailure();
  std::ignore = archive.release();
  return absl::OkStatus();
}

absl::Status treadle::writeNpz(const std::string &path,
                               const HostTensors &arrays,
                               absl::Span<const std::string> names) {
  absl::Status status = writeArchive(path, arrays, names);
  if (status.ok())
    return status;
  return {status.code(),
          absl::StrCat("cannot write ", path, ": ", status.message())};
}
