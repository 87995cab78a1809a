//===- Accesses.cpp - Instructions that read and write memory -------------===//

#include "PTX/Statement.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>
#include <span>
#include <utility>

using namespace treadle::emulator;
using llvm::StringRef;

static constexpr size_t kBanks = 32, kBankBytes = 4, kSectorBytes = 32;

namespace {

enum class Space : uint8_t { Global, Shared, Local };

/// The part of an instruction that says which bytes each thread uses.
struct Access {
  Access(Statement &statement, size_t argument, Space space, size_t bytes,
         Use use)
      : base(statement.get(argument)),
        offset(statement.arguments[argument].offset), space(space),
        bytes(bytes), use(use) {
    if (space == Space::Local)
      return;
    size_t &granule = space == Space::Shared ? statement.kernel.sharedGranule
                                             : statement.kernel.globalGranule;
    granule = std::min(granule, bytes);
  }

  Address getAddress(const Warp &warp, unsigned lane) const {
    Address address = warp[base][lane] + offset;
    return space == Space::Global ? address : static_cast<uint32_t>(address);
  }
  /// Checks one thread's access, and returns where its bytes are.
  std::byte *locate(Warp &warp, unsigned lane, Address address) const;
  std::byte *locate(Warp &warp, unsigned lane) const {
    return locate(warp, lane, getAddress(warp, lane));
  }
  /// Counts what the access of the active lanes would cost a GPU.
  void charge(Warp &warp) const;

  Slot base;
  int64_t offset;
  Space space;
  size_t bytes;
  Use use;
};

} // namespace

std::byte *Access::locate(Warp &warp, unsigned lane, Address address) const {
  auto fail = [&](CUresult result, StringRef reason) {
    throw Fault{result, llvm::formatv("{0} at {1:x}, in lane {2}", reason,
                                      address, lane)};
  };
  if ((address & (bytes - 1)) != 0)
    fail(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned access");
  Grid &grid = *warp.grid;
  size_t localBytes = grid.kernel.localBytes;
  std::byte *data = nullptr;
  if (space == Space::Global)
    data = translate(address, bytes, grid.device);
  else if (space == Space::Local && address + bytes <= localBytes)
    data = &warp.local[lane * localBytes + address];
  else if (size_t number = (address - kParameterBase) / 8;
           space == Space::Local && use == Use::Read &&
           number < grid.uniforms.size())
    data = reinterpret_cast<std::byte *>(&grid.uniforms[number]);
  else if (space == Space::Shared && address >= kSharedBase &&
           address - kSharedBase + bytes <= grid.shared.size())
    data = &grid.shared[address - kSharedBase];
  if (!data)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "access out of bounds, or of another GPU's memory,");
  if (space != Space::Local &&
      !(space == Space::Shared ? grid.sharedUses : grid.globalUses)
           .record(address, bytes, use, warp.firstThread + lane, grid.clock))
    fail(CUDA_ERROR_LAUNCH_FAILED,
         space == Space::Shared
             ? "two threads use shared memory with no barrier between"
             : "a race in global memory");
  return data;
}

void Access::charge(Warp &warp) const {
  if (space == Space::Global) {
    llvm::SmallVector<Address, kWarpSize> sectors;
    warp.forEachLane([&](unsigned lane) {
      Address sector = getAddress(warp, lane) / kSectorBytes;
      if (!llvm::is_contained(llvm::reverse(sectors), sector))
        sectors.push_back(sector);
    });
    warp.grid->sectors += std::ssize(sectors);
  }
  if (space != Space::Shared)
    return;
  // A wide access is served in parts of the warp that take 128 bytes each. Each
  // bank gives one word in a pass, to any number of threads.
  size_t width = std::max(bytes, kBankBytes);
  unsigned part = kBanks * kBankBytes / width;
  for (unsigned first = 0; first < kWarpSize; first += part) {
    std::array<std::array<Address, kWarpSize>, kBanks> words;
    std::array<uint8_t, kBanks> counts{};
    for (unsigned lane = first; lane < first + part; ++lane) {
      Address word = getAddress(warp, lane) / width;
      size_t bank = word % part;
      if ((warp.active >> lane & 1) != 0 &&
          !llvm::is_contained(llvm::ArrayRef(words[bank].data(), counts[bank]),
                              word))
        words[bank][counts[bank]++] = word;
    }
    warp.grid->bankConflicts +=
        std::max<int>(*llvm::max_element(counts), 1) - 1;
  }
}

/// Copies the low `bytes` of a register, with a size that the compiler knows.
static void copyElement(void *target, const void *source, size_t bytes) {
  if (bytes == 4)
    std::memcpy(target, source, 4);
  else if (bytes == 8)
    std::memcpy(target, source, 8);
  else if (bytes == 2)
    std::memcpy(target, source, 2);
  else
    std::memcpy(target, source, 1);
}

static Action decodeLoadOrStore(Statement &statement, bool isStore) {
  // The parser has put the parameters of calls in local memory.
  StringRef name = statement.takeOneOf({"global", "shared", "local", "param"});
  if (name.empty())
    return nullptr;
  Space space = name == "global"   ? Space::Global
                : name == "shared" ? Space::Shared
                                   : Space::Local;
  size_t count = statement.take("v2") ? 2 : statement.take("v4") ? 4 : 1;
  Type type = statement.takeType();
  size_t bytes = type.bits / 8;
  Use use = isStore                ? Use::Write
            : statement.take("nc") ? Use::ReadOnly
                                   : Use::Read;
  Access access(statement, isStore ? 0 : 1, space, bytes * count, use);
  auto values = llvm::to_vector<4>(statement.get(isStore ? 1 : 0, count));
  // Most loads of parameters name them, and need not go lane by lane.
  if (name == "param" && !isStore && access.base < 0 && access.offset == 0 &&
      statement.getLiteral(1) >= kParameterBase && count == 1)
    return [target = values.front(),
            source = ~Slot((statement.getLiteral(1) - kParameterBase) / 8)](
               Warp &warp) { warp.write(target, warp[source]); };
  return [=](Warp &warp) {
    access.charge(warp);
    warp.forEachLane([&](unsigned lane) {
      std::byte *data = access.locate(warp, lane);
      for (Slot slot : values) {
        uint64_t value = isStore ? warp[slot][lane] : 0;
        if (isStore) {
          copyElement(data, &value, bytes);
        } else {
          copyElement(&value, data, bytes);
          warp.registers[slot][lane] = type.extend(value);
        }
        data += bytes;
      }
    });
  };
}

/// Each group of eight lanes gives the addresses of the rows of an 8 x 8 matrix
/// of 16-bit elements. Lane `4 r + c` gets elements `2 c` and `2 c + 1` of row
/// `r`, or of column `r` if the matrix is transposed.
static Action decodeLoadMatrix(Statement &statement) {
  for (StringRef required : {"sync", "aligned", "m8n8", "shared", "b16"})
    if (!statement.take(required))
      return nullptr;
  StringRef number = statement.takeOneOf({"x1", "x2", "x4"});
  if (number.empty())
    return nullptr;
  size_t count = number.back() - '0';
  bool isTransposed = statement.take("trans");
  statement.flow = Instruction::Flow::Converge;
  Access access(statement, 1, Space::Shared, 16, Use::Read);
  return [=, targets = llvm::to_vector(statement.get(0, count))](Warp &warp) {
    warp.active = kAllLanes >> (kWarpSize - 8 * count);
    access.charge(warp);
    uint16_t rows[kWarpSize][8];
    warp.forEachLane([&](unsigned lane) {
      std::memcpy(rows[lane], access.locate(warp, lane), 16);
    });
    for (auto [matrix, slot] : llvm::enumerate(targets))
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        auto get = [&](unsigned column) -> uint32_t {
          return isTransposed ? rows[8 * matrix + column][lane / 4]
                              : rows[8 * matrix + lane / 4][column];
        };
        warp.registers[slot][lane] = get(lane % 4 * 2) | get(lane % 4 * 2 + 1)
                                                             << 16;
      }
  };
}

/// The target holds NaNs until the thread waits for the copy. Only then does it
/// get the data, so other threads need a barrier after that wait.
static Action decodeAsyncCopy(Statement &statement) {
  if (statement.take("commit_group"))
    return [](Warp &warp) {
      warp.forEachLane([&](unsigned lane) {
        for (PendingCopy &copy : warp.copies[lane])
          ++copy.age;
      });
    };
  if (statement.take("wait_group"))
    return [pending = statement.getLiteral(0)](Warp &warp) {
      warp.forEachLane([&](unsigned lane) {
        std::erase_if(warp.copies[lane], [&](const PendingCopy &copy) {
          if (copy.age <= pending)
            return false;
          Grid &grid = *warp.grid;
          std::span target(&grid.shared[copy.target - kSharedBase], copy.bytes);
          if (std::cmp_not_equal(llvm::count(target, std::byte{0xFF}),
                                 copy.bytes) ||
              !grid.sharedUses.record(copy.target, copy.bytes, Use::Write,
                                      warp.firstThread + lane, grid.clock))
            throw Fault{CUDA_ERROR_LAUNCH_FAILED,
                        "shared memory is used while a copy to it is pending"};
          std::memcpy(target.data(), copy.data.data(), copy.bytes);
          return true;
        });
      });
    };
  size_t bytes = statement.getLiteral(2);
  if (!(statement.take("ca") || (bytes == 16 && statement.take("cg"))) ||
      !statement.take("shared") || !statement.take("global") ||
      !llvm::is_contained({4U, 8U, 16U}, bytes))
    return nullptr;
  Access to(statement, 0, Space::Shared, bytes, Use::Write);
  Access from(statement, 1, Space::Global, bytes, Use::Read);
  Slot size = statement.get(statement.arguments.size() == 4 ? 3 : 2);
  return [=](Warp &warp) {
    to.charge(warp);
    Mask reading = 0;
    warp.forEachLane([&](unsigned lane) {
      PendingCopy copy{to.getAddress(warp, lane), bytes, {}, 0};
      // A size of 0 fills the target with zeros. This also refuses the form
      // with a predicate, whose true is 1.
      if (auto read = static_cast<uint32_t>(warp[size][lane])) {
        if (read != bytes)
          throw Fault{CUDA_ERROR_LAUNCH_FAILED,
                      "no emulation of a cp.async of that size"};
        std::memcpy(copy.data.data(), from.locate(warp, lane), bytes);
        reading |= Mask{1} << lane;
      }
      std::memset(to.locate(warp, lane), 0xFF, bytes);
      warp.copies[lane].push_back(copy);
    });
    warp.active = reading;
    from.charge(warp);
  };
}

Action treadle::emulator::decodeAccess(Statement &statement) {
  if (statement.name == "ld" || statement.name == "st")
    return decodeLoadOrStore(statement, statement.name == "st");
  if (statement.name == "ldmatrix")
    return decodeLoadMatrix(statement);
  if (statement.name == "cp" && statement.take("async"))
    return decodeAsyncCopy(statement);
  return nullptr;
}
