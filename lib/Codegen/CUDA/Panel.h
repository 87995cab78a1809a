//===- Panel.h - Matrices in shared memory, and how they get there --------===//

#ifndef TREADLE_CODEGEN_CUDA_PANEL_H
#define TREADLE_CODEGEN_CUDA_PANEL_H

#include "Codegen/CUDA/Kernel.h"

#include <functional>

namespace treadle::codegen::cuda {

/// A matrix in shared memory. Its lines are its rows if it is row-major, and
/// otherwise its columns.
///
/// Padding follows each line, or each group of lines that fills the 32 banks
/// once. So eight lines begin in different banks, as `ldmatrix` needs, and a
/// contiguous copy has no bank conflict either.
struct Panel {
  Index getSlot(const Index &row, const Index &column) const;
  /// The elements that it takes, with its padding.
  int64_t getSize() const;
  /// Allocates `count` such panels, one after another.
  void allocate(KernelBuilder &builder, int64_t count = 1) {
    buffer = builder.allocateShared(element, count * getSize());
  }
  Panel getTransposed() const {
    return {element, columns, rows, !isRowMajor, padding, buffer, first};
  }

  mlir::Type element;
  int64_t rows, columns;
  bool isRowMajor;
  /// In elements.
  int64_t padding;
  Buffer buffer = {};
  /// Where in the buffer it begins.
  Index first = 0;
};

/// The part of a matrix that a panel covers. It may reach past the edges.
struct MatrixPart {
  /// The sizes of the whole matrix.
  int64_t rows, columns;
  Index firstRow, firstColumn;
};

/// How the threads of a block divide a panel between them. Adjacent threads,
/// and the lanes of a vector, go along its lines.
struct Walk {
  /// Takes an element's row and column in the matrix, and its slot in the
  /// panel.
  using Visit =
      llvm::function_ref<Elements(const Index &, const Index &, const Index &)>;

  /// Does a dry run of each walk, and returns the cheapest.
  static Walk choose(KernelBuilder &builder, Panel panel,
                     const MatrixPart &part, int64_t maxLanes, Visit visit);
  /// The slot of the first element of the vector with that number.
  Index getSlot(const Panel &panel, const Index &number) const;
  /// Builds `visit` for that vector, or gives `outside` if it lies past an
  /// edge.
  Elements build(KernelBuilder &builder, const Panel &panel,
                 const MatrixPart &part, const Index &number,
                 mlir::ValueRange outside, Visit visit) const;

  bool isRowMajor;
  int64_t lanes;
};

/// A tensor of a fusion, seen as a matrix.
struct Matrix {
  mlir::Value tensor;
  int64_t rows, columns;
  std::function<Indices(const Index &row, const Index &column)> getIndex;
};

/// Brings matrices into shared memory, a few columns in each step. The copies
/// for later steps are in flight while a step computes, so each matrix has a
/// ring of panels, which are called its stages.
///
/// Elements are read through the element emitter, with zeros past the edges, so
/// no view of an operand costs a copy. A panel is laid out as its matrix lies
/// in memory. Elements that are plain loads or zeros go by `cp.async`, and
/// computed ones through registers.
class Pipeline {
public:
  /// `ahead` is the number of steps that are in flight.
  Pipeline(KernelBuilder &builder, int64_t steps, int64_t ahead)
      : builder(builder), steps(steps), ahead(std::min(ahead, steps)),
        stages(std::min(ahead + 1, steps)) {}

  /// Adds a matrix, whose rows from `firstRow` on go to panels like `panel`.
  /// If they turn out column-major, they get `columnPadding` instead.
  void add(const Matrix &matrix, const Index &firstRow, Panel panel,
           int64_t columnPadding);
  /// Begins the first copies.
  void start();
  /// Each matrix's panel for that step.
  llvm::SmallVector<Panel> getPanels(const Index &step) const;
  /// Builds one step. `compute` gets each matrix's panel. The steps must run in
  /// order, on every thread of the block.
  Elements run(const Index &step,
               llvm::function_ref<Elements(llvm::ArrayRef<Panel>)> compute);

private:
  struct Stream {
    Matrix matrix;
    Index firstRow;
    Panel panel;
    Walk walk;
  };
  /// A vector that is in registers, on its way to a panel.
  struct Fetched {
    const Stream &stream;
    Index number;
  };

  Panel getPanel(const Stream &stream, const Index &step) const;
  mlir::Value read(const Stream &stream, const Index &row, const Index &column);
  Elements fetch(const Index &step, llvm::SmallVectorImpl<Fetched> &fetched);
  /// Copies the panels of `step`, if there is one, around `meanwhile`.
  void copy(const Index &step, llvm::function_ref<void()> meanwhile);

  KernelBuilder &builder;
  int64_t steps, ahead, stages;
  llvm::SmallVector<Stream, 4> streams;
};

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_PANEL_H
