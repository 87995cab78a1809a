//===- WeightsFileTest.cpp - Named arrays in safetensors and npz ----------===//
//
// test_treadle_run.py has the files that NumPy writes.
//
//===----------------------------------------------------------------------===//

#include "treadle/Runtime/WeightsFile.h"

#include "gtest/gtest.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <unistd.h>

using namespace treadle;

namespace {

class WeightsFileTest : public testing::Test {
protected:
  ~WeightsFileTest() override { std::filesystem::remove(path); }

  /// Writes a safetensors file whose data is a hole.
  void write(const std::string &header, uint64_t dataBytes) {
    uint64_t length = header.size();
    std::ofstream(path).write(reinterpret_cast<char *>(&length), 8) << header;
    std::filesystem::resize_file(path, 8 + length + dataBytes);
  }

  std::string getError(const absl::Status &status) {
    EXPECT_EQ(status.message().substr(0, path.size()), path);
    return std::string(absl::ClippedSubstr(status.message(), path.size() + 2));
  }

  std::string refuse(const std::string &header, uint64_t dataBytes) {
    write(header, dataBytes);
    return getError(WeightsFile::open(path).status());
  }

  std::string path = testing::TempDir() + "weights" + std::to_string(getpid());
};

std::string formatEntry(const std::string &name, const std::string &dtype,
                        const std::string &shape, const std::string &offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape +
         R"(],"data_offsets":[)" + offsets + "]}";
}

size_t getResidentBytes() {
  size_t all = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * getpagesize();
}

TEST_F(WeightsFileTest, ReadsEveryTypeThatItWritesInPlace) {
  std::vector<uint8_t> bytes(200);
  std::iota(bytes.begin(), bytes.end(), 1);
  std::vector<NamedArray> arrays;
  for (int type = TreadleI8; type <= TreadleF6E3M2FN; ++type)
    if (type != TreadleC128)
      arrays.push_back({"a\"é\n" + std::to_string(type),
                        *Shape::array(type, {3, 7}), bytes.data() + type});
  arrays.push_back({"scalar", *Shape::array(TreadleF32, {}), bytes.data()});
  arrays.push_back({"empty", *Shape::array(TreadleF64, {2, 0}), bytes.data()});
  ASSERT_EQ(writeSafetensors(path, arrays), absl::OkStatus());

  WeightsFile file = WeightsFile::open(path).value();
  EXPECT_EQ(file.getNames().size(), arrays.size());
  for (const NamedArray &array : arrays) {
    HostTensor read = file.read(array.name, &array.shape).value();
    EXPECT_EQ(read.shape, array.shape);
    EXPECT_TRUE(read.buffer->isHeldExternally()) << array.name;
    EXPECT_EQ(read.buffer, file.read(array.name)->buffer);
    EXPECT_EQ(std::memcmp(*read.buffer->materialize(), array.data,
                          array.shape.getByteSize()),
              0);
  }
}

TEST_F(WeightsFileTest, CopiesBooleansAndWhatIsNotAligned) {
  std::string header = "{" + formatEntry("b", "BOOL", "3", "0,3") + "," +
                       formatEntry("w", "I32", "", "3,7") + "}";
  write(header.append(-header.size() % 8, ' '), 0);
  std::ofstream(path, std::ios::app).write("\0\1\7\4\3\2\1", 7);
  WeightsFile file = WeightsFile::open(path).value();
  HostTensor booleans = file.read("b").value(), word = file.read("w").value();
  EXPECT_EQ(std::memcmp(*booleans.buffer->materialize(), "\0\1\1", 3), 0);
  EXPECT_FALSE(word.buffer->isHeldExternally());
  EXPECT_EQ(*reinterpret_cast<int32_t *>(*word.buffer->materialize()),
            0x01020304);
}

TEST_F(WeightsFileTest, AnArrayOutlivesItsFileAndItsPages) {
  constexpr size_t kBytes = 32 << 20;
  Shape shape = *Shape::array(TreadleU8, {kBytes});
  ASSERT_TRUE(
      writeSafetensors(path, {{"w", shape, std::string(kBytes, 3).data()}})
          .ok());
  std::optional<WeightsFile> file = WeightsFile::open(path).value();
  HostTensor array = file->read("w").value();
  auto *data = reinterpret_cast<uint8_t *>(*array.buffer->materialize());
  EXPECT_EQ(std::memchr(data, 0, kBytes), nullptr);
  size_t touched = getResidentBytes();
  file->release("w");
  EXPECT_LT(getResidentBytes(), touched - kBytes * 3 / 4);

  file.reset();
  ASSERT_TRUE(writeSafetensors(path, {}).ok());
  EXPECT_EQ(data[kBytes - 1], 3);
  EXPECT_TRUE(WeightsFile::open(path)->getNames().empty());
}

TEST_F(WeightsFileTest, ReadsPastFourGibibytes) {
  write("{" + formatEntry("big", "U8", "5000000000", "0,5000000000") + "," +
            formatEntry("last", "I8", "", "5000000000,5000000001") + "}",
        5'000'000'000);
  std::ofstream(path, std::ios::app) << '\5';
  WeightsFile file = WeightsFile::open(path).value();
  EXPECT_EQ(file.read("big")->buffer->getSize(), 5'000'000'000U);
  EXPECT_EQ(**file.read("last")->buffer->materialize(), std::byte{5});
}

TEST_F(WeightsFileTest, RefusesAnArrayByItsName) {
  write("{" + formatEntry("w", "F32", "2,3", "0,24") + "," +
            formatEntry("packed", "F4", "2", "24,25") + "}",
        25);
  WeightsFile file = WeightsFile::open(path).value();
  EXPECT_EQ(getError(file.check("w", *Shape::array(TreadleF32, {3, 2}))),
            "w: expected f32[3,2], but got f32[2,3]");
  Shape narrow = *Shape::array(TreadleBF16, {2, 3});
  EXPECT_EQ(getError(file.read("w", &narrow).status()),
            "w: expected bf16[2,3], but got f32[2,3]");
  EXPECT_EQ(getError(file.read("v\n").status()),
            "v\\n: missing: the file holds packed, w");
  EXPECT_EQ(getError(file.getShape("packed").status()),
            "packed: the element type 'F4' is not supported");
}

TEST_F(WeightsFileTest, NamesTheNeighboursOfAMissingName) {
  std::vector<NamedArray> arrays;
  for (char name = 'a'; name <= 'z'; ++name)
    arrays.push_back({{name}, *Shape::array(TreadleU8, {}), "x"});
  ASSERT_TRUE(writeSafetensors(path, arrays).ok());
  EXPECT_EQ(getError(WeightsFile::open(path)->read("mm").status()),
            "mm: missing: the file holds 26 arrays, among them j, k, l, m, n, "
            "o, p, q");
}

TEST_F(WeightsFileTest, RefusesAFileThatContradictsItself) {
  std::string w = formatEntry("w", "F32", "2,3", "0,24");
  EXPECT_EQ(refuse("{" + w + "}", 20),
            "w: truncated: expected a file of at least 89 bytes, but got 85");
  EXPECT_EQ(refuse("{" + w + "}", 25),
            "expected 24 bytes after the header, but got 25");
  EXPECT_EQ(refuse("{" + formatEntry("w", "F16", "2,3", "0,24") + "}", 24),
            "w: expected 12 bytes of data for f16[2,3], but got 24");
  EXPECT_EQ(
      refuse("{" + w + "," + formatEntry("v", "I8", "8", "20,28") + "}", 28),
      "v: expected its data to start at offset 24, where the last array "
      "ends, but got 20");
  for (const char *shape : {"-1", "1.5", "\"2\"", "9223372036854775808"})
    EXPECT_EQ(
        refuse("{" + formatEntry("w", "I8", shape, "0,1") + "}", 1),
        "w: expected 'shape' to be a list of integers from 0 to 2^63 - 1");
  EXPECT_EQ(
      refuse("{" + formatEntry("w", "I8", "", "1,0") + "}", 1),
      "w: expected 'data_offsets' to be a start and an end, in that order");
  EXPECT_EQ(refuse("{\"w\":" + std::string(100'000, '['), 0).substr(0, 22),
            "the header is not JSON");
  write("{" + w + "}", 24);
  std::filesystem::resize_file(path, 30);
  EXPECT_EQ(getError(WeightsFile::open(path).status()),
            "truncated: expected a header that ends at byte 65, but the file "
            "has 30");
}

TEST_F(WeightsFileTest, AFailedWriteLeavesTheFile) {
  write("{}", 0);
  NamedArray array{"w", *Shape::array(TreadleU8, {}), "x"};
  EXPECT_EQ(writeSafetensors(path, {array, array}).message(),
            "cannot write " + path + ": w: this name is taken");
  array.shape = *Shape::array(TreadleC128, {0});
  EXPECT_EQ(writeSafetensors(path, {array}).message(),
            "cannot write " + path + ": w: safetensors cannot hold c128[0]");
  EXPECT_EQ(std::filesystem::file_size(path), 10U);
}

} // namespace
