// example-run [PLATFORM] < PROGRAM
//
// Compiles a program that uses our ops, and runs it on up to two devices. Each
// argument is of f32, and holds 0, 1, 2 and so on.

#include "Example.h"

#include <treadle/Client/Client.h>

#include <iostream>
#include <numeric>

using namespace treadle;

int main(int argc, char **argv) {
  std::string source(std::istreambuf_iterator<char>(std::cin), {});
  auto client =
      Client::create(argc > 1 ? argv[1] : "cpu", {.cpuDevices = 2}).value();

  auto dialects = std::make_shared<mlir::DialectRegistry>();
  example::registerDialect(*dialects);
  auto program =
      client->compile(source, {.partitions = 0, .dialects = dialects});
  if (!program.ok()) {
    std::cerr << program.status().message() << '\n';
    return 1;
  }
  std::cout << "partitions: " << (*program)->getBuildOptions().partitions
            << '\n';

  std::vector<std::vector<float>> arrays;
  std::vector<const void *> arguments;
  for (const Shape &shape : (*program)->getArgumentShapes()) {
    auto &array = arrays.emplace_back(shape.getByteSize() / sizeof(float));
    std::iota(array.begin(), array.end(), 0.0f);
    arguments.push_back(array.data());
  }
  std::vector<float> result((*program)->getResultShape().getByteSize() /
                            sizeof(float));
  if (absl::Status status = (*program)->call(arguments, {result.data()});
      !status.ok()) {
    std::cerr << status.message() << '\n';
    return 1;
  }
  for (float element : result)
    std::cout << element << ' ';
  std::cout << '\n';
}
