//===- SharedObject.cpp - Opens an executable that was compiled ahead -----===//
//
// The loader opens an in-memory copy of the file, for two reasons. The dynamic
// linker identifies libraries by name, so it would return the old code after
// the file had been rebuilt. And overwriting a file while it is mapped crashes
// the process.
//
// The copy is also bound to this runtime before the dynamic linker sees it.
// That could not find a runtime that is a part of the program, or of a plugin.
//
//===----------------------------------------------------------------------===//

#include "Runtime/System/OS.h"

#include "Runtime/Bundled/VectorMath.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace treadle;

namespace {
struct File {
  explicit File(int descriptor) : descriptor(descriptor) {}
  File(const File &) = delete;
  ~File() {
    if (descriptor >= 0)
      close(descriptor);
  }

  int descriptor;
};

struct Library {
  ~Library() {
    if (!handle)
      return;
    dlclose(handle);
    // Some libraries cannot be unloaded. Their file descriptor is leaked, so
    // that its path is never reused.
    if (void *kept = dlopen(getName().c_str(), RTLD_NOW | RTLD_NOLOAD)) {
      dlclose(kept);
      copy.descriptor = -1;
    }
  }

  std::string getName() const {
    return absl::StrCat("/proc/self/fd/", copy.descriptor);
  }

  /// The library's path contains this file descriptor. It stays open, so that
  /// no other library gets the same path.
  File copy{memfd_create("treadle-executable", MFD_CLOEXEC)};
  void *handle = nullptr;
};
} // namespace

static absl::Status checkElfHeader(const Elf64_Ehdr &header) {
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return absl::InvalidArgumentError(
        "not a shared object from `treadle-compile --emit shared`");
  if (header.e_type == ET_REL)
    return absl::InvalidArgumentError(
        "an object file has to be linked first; use `--emit shared`");
  return absl::OkStatus();
}

/// Refuses a truncated file. The dynamic linker would map the missing pages,
/// and crash on touching them.
static absl::Status checkLength(const File &file, const Elf64_Ehdr &header,
                                uint64_t size) {
  uint64_t expected = std::max<uint64_t>(
      {sizeof(header),
       header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize,
       header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr)});
  for (size_t i = 0; i < header.e_phnum && expected <= size; ++i) {
    Elf64_Phdr segment{};
    if (pread(file.descriptor, &segment, sizeof(segment),
              header.e_phoff + i * sizeof(segment)) > 0)
      expected = std::max(expected, segment.p_offset + segment.p_filesz);
  }
  if (expected <= size)
    return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("truncated: expected at least ",
                                          expected, " bytes, but got ", size));
}

static absl::Status copyChecked(const File &source, const File &target) {
  std::vector<char> block(1 << 20);
  Elf64_Ehdr header{};
  uint64_t size = 0;
  while (ssize_t count = read(source.descriptor, block.data(), block.size())) {
    if (count < 0)
      return absl::ErrnoToStatus(errno, "cannot be read");
    if (size == 0) {
      std::memcpy(&header, block.data(), sizeof(header));
      TREADLE_RETURN_IF_ERROR(checkElfHeader(header));
    }
    if (write(target.descriptor, block.data(), count) != count)
      return absl::ResourceExhaustedError("out of memory for its code");
    size += count;
  }
  return checkLength(target, header, size);
}

/// Returns up to `bytes` of the file as records, but none past its end.
template <typename Record>
static std::vector<Record> readRecords(const File &file, uint64_t offset,
                                       uint64_t bytes) {
  uint64_t size = lseek(file.descriptor, 0, SEEK_END);
  std::vector<Record> records(std::min(bytes, size) / sizeof(Record));
  ssize_t count = pread(file.descriptor, records.data(),
                        records.size() * sizeof(Record), offset);
  records.resize(std::max<ssize_t>(count, 0) / sizeof(Record));
  return records;
}

/// Has `edit` change each record of a section, given the strings that they
/// name.
template <typename Record, typename Edit>
static bool editRecords(const File &file, const Elf64_Shdr &section,
                        const Elf64_Shdr &strings, Edit edit) {
  auto text = readRecords<char>(file, strings.sh_offset, strings.sh_size);
  text.push_back('\0');
  auto getName = [&](uint64_t offset) -> std::string_view {
    return &text[std::min<uint64_t>(offset, text.size() - 1)];
  };
  auto records = readRecords<Record>(file, section.sh_offset, section.sh_size);
  for (Record &record : records)
    edit(record, getName);
  ssize_t bytes = records.size() * sizeof(Record);
  return pwrite(file.descriptor, records.data(), bytes, section.sh_offset) ==
         bytes;
}

static absl::Status bindToRuntime(const File &file) {
  auto bindSymbol = [](Elf64_Sym &symbol, auto getName) {
    void *address = findVectorFunction(getName(symbol.st_name));
    if (!address || symbol.st_shndx != SHN_UNDEF)
      return;
    symbol.st_shndx = SHN_ABS;
    symbol.st_other = STV_HIDDEN;
    symbol.st_value = reinterpret_cast<uintptr_t>(address);
  };
  // Treadle 0.1 named the runtime as a dependency, for SLEEF's sake alone.
  auto dropRuntime = [](Elf64_Dyn &entry, auto getName) {
    if (entry.d_tag == DT_NEEDED &&
        getName(entry.d_un.d_val) == "libTreadleRuntime.so")
      entry = {DT_DEBUG, {}};
  };
  Elf64_Ehdr header = readRecords<Elf64_Ehdr>(file, 0, sizeof(header)).at(0);
  auto sections = readRecords<Elf64_Shdr>(file, header.e_shoff,
                                          header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr &section : sections) {
    if (section.sh_link >= sections.size())
      continue;
    const Elf64_Shdr &strings = sections[section.sh_link];
    if ((section.sh_type == SHT_DYNSYM &&
         !editRecords<Elf64_Sym>(file, section, strings, bindSymbol)) ||
        (section.sh_type == SHT_DYNAMIC &&
         !editRecords<Elf64_Dyn>(file, section, strings, dropRuntime)))
      return absl::DataLossError("its table of sections is damaged");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const TreadleExecutable>>
os::openSharedObject(const std::string &path) {
  File source(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (source.descriptor < 0)
    return absl::ErrnoToStatus(errno, "cannot be opened");
  auto library = std::make_shared<Library>();
  if (library->copy.descriptor < 0)
    return absl::ErrnoToStatus(errno, "cannot be copied into memory");
  TREADLE_RETURN_IF_ERROR(copyChecked(source, library->copy));
  TREADLE_RETURN_IF_ERROR(bindToRuntime(library->copy));

  library->handle = dlopen(library->getName().c_str(), RTLD_NOW);
  if (!library->handle)
    return absl::InvalidArgumentError(
        absl::StrCat("cannot be loaded: ", dlerror()));
  const auto *descriptor = static_cast<const TreadleExecutable *>(
      dlsym(library->handle, TREADLE_EXECUTABLE_SYMBOL));
  if (!descriptor)
    return absl::InvalidArgumentError(
        "not an executable: it has no symbol '" TREADLE_EXECUTABLE_SYMBOL "'");
  return std::shared_ptr<const TreadleExecutable>(std::move(library),
                                                  descriptor);
}
