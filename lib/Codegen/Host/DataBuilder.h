//===- DataBuilder.h - C data as globals of the LLVM dialect --------------===//

#ifndef TREADLE_CODEGEN_HOST_DATABUILDER_H
#define TREADLE_CODEGEN_HOST_DATABUILDER_H

#include "treadle/Runtime/ExecutableABI.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace treadle::codegen {

TreadleElementType getElementCode(mlir::Type element);

/// The elements as they lie in a buffer.
std::string getBytes(mlir::DenseElementsAttr value);

/// Builds constant data that has pointers in it. Every value that it returns
/// belongs to the initializer of the global that is being defined.
class DataBuilder {
public:
  /// One C struct. Its fields are set by name and in any order, so the struct's
  /// declaration alone decides the layout.
  template <typename Struct>
  class Fields {
  public:
    template <std::integral Integer>
    void set(Integer Struct::*field, int64_t value) {
      put(field, data.integer(value, sizeof(Integer)));
    }
    void set(const char *Struct::*field, llvm::StringRef text) {
      put(field, data.string(text));
    }
    template <typename Pointee>
    void set(Pointee *Struct::*field, mlir::Value address) {
      put(field, address);
    }

  private:
    friend class DataBuilder;
    explicit Fields(DataBuilder &data) : data(data) {}

    template <typename Field>
    void put(Field Struct::*field, mlir::Value value) {
      static constexpr Struct kProbe = {};
      ptrdiff_t offset = reinterpret_cast<const char *>(&(kProbe.*field)) -
                         reinterpret_cast<const char *>(&kProbe);
      byOffset[offset] = value;
      bytes += sizeof(Field);
    }

    DataBuilder &data;
    std::map<ptrdiff_t, mlir::Value> byOffset;
    size_t bytes = 0;
  };

  explicit DataBuilder(mlir::ModuleOp module)
      : module(module), b(module.getLoc(), module.getContext()) {}

  /// Defines an array of `count` structs. `fill` must set each field once.
  template <typename Struct>
  mlir::LLVM::GlobalOp
  defineStructs(size_t count,
                llvm::function_ref<void(Fields<Struct> &, size_t)> fill) {
    return defineElements([&](llvm::SmallVectorImpl<mlir::Value> &values) {
      for (size_t i = 0; i < count; ++i) {
        Fields<Struct> fields(*this);
        fill(fields, i);
        assert(fields.bytes == sizeof(Struct) && "a field was left out");
        values.push_back(
            pack(llvm::to_vector(llvm::make_second_range(fields.byOffset))));
      }
    });
  }

  /// Each of these gives the address of an array, or null if it is empty.
  template <typename Struct>
  mlir::Value structs(size_t count,
                      llvm::function_ref<void(Fields<Struct> &, size_t)> fill) {
    return count == 0 ? null()
                      : address(defineStructs<Struct>(count, fill).getName());
  }
  mlir::Value strings(llvm::ArrayRef<llvm::StringRef> texts);
  /// For elements that hold no pointers.
  template <typename Element>
  mlir::Value array(llvm::ArrayRef<Element> elements) {
    if (elements.empty())
      return null();
    return string({reinterpret_cast<const char *>(elements.data()),
                   elements.size() * sizeof(Element)});
  }

  /// The address of the bytes, which are followed by a zero. Equal strings
  /// share a global.
  mlir::Value string(llvm::StringRef text);
  mlir::Value address(llvm::StringRef symbol);
  mlir::Value null();

private:
  mlir::Value integer(int64_t value, size_t bytes);
  mlir::Value pack(llvm::ArrayRef<mlir::Value> fields);
  mlir::LLVM::GlobalOp defineElements(
      llvm::function_ref<void(llvm::SmallVectorImpl<mlir::Value> &)> build);
  mlir::LLVM::GlobalOp define(mlir::Type type, mlir::Attribute value);

  mlir::ModuleOp module;
  mlir::ImplicitLocOpBuilder b;
  llvm::DenseMap<mlir::Attribute, llvm::StringRef> globalOfString;
  int64_t numGlobals = 0;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_HOST_DATABUILDER_H
