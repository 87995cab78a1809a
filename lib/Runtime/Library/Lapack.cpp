//===- Lapack.cpp - Factorisations ----------------------------------------===//
//
// Each target takes and gives the arrays of the LAPACK routine of its name, for
// a batch. A complex routine goes by the name of its real counterpart.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Library/Batch.h"
#include "Runtime/Library/LargeMatrices.h"
#include "Runtime/Library/Library.h"
#include "Runtime/Library/OpenBlas.h"
#include "Runtime/Library/SmallMatrices.h"
#include "Runtime/StatusMacros.h"
#include "treadle/CallTargets.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace treadle::library {
namespace {

/// What LAPACK reports for a matrix that is not a valid argument.
constexpr int kNotFinite = -4;

template <typename T>
struct Routines {
  using Real = decltype(std::abs(T()));
  using Complex = std::complex<Real>;
  static constexpr bool kIsReal = std::is_same_v<T, Real>;

  /// Calls a routine twice: to query the size of its workspace, and to compute.
  static void
  withWorkspace(absl::FunctionRef<void(T *work, const int *size)> call) {
    T wanted = 0;
    int size = -1;
    call(&wanted, &size);
    // The size may have been rounded down to a float.
    size = static_cast<int>(double(std::real(wanted)) * (1 + 0x1p-22)) + 1;
    call(std::vector<T>(size).data(), &size);
  }

  /// LAPACK's iterative routines may not terminate on an infinity or a NaN.
  static bool isFinite(const T *a, size_t count) {
    return std::all_of(a, a + count, [](T x) {
      return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
    });
  }

  static void getrf(const Problem &p) {
    int m = p.size('m'), n = p.size('n'), lda = p.leading('m');
    int *pivots = p.out<int>(1), &info = *p.cleared<int>(2);
    T *a = p.inOut<T>(0, 0);
    if constexpr (kIsReal)
      if (m == n && small::withSize(n, [&](auto size) {
            info =
                small::factorLu<size>(reinterpret_cast<T(*)[size]>(a), pivots);
          }))
        return;
    TREADLE_LAPACK(getrf, &m, &n, a, &lda, pivots, &info);
  }

  static void potrf(const Problem &p) {
    int n = p.size('n'), lda = p.leading('n'), &info = *p.cleared<int>(1);
    T *a = p.inOut<T>(0, 0);
    if constexpr (kIsReal)
      if (small::withSize(n, [&](auto size) {
            info = small::factorCholesky<size>(a, *p.option(0) == 'L');
          }))
        return;
    TREADLE_LAPACK(potrf, p.option(0), &n, a, &lda, &info);
  }

  static void geqrf(const Problem &p) {
    int m = p.size('m'), n = p.size('n'), lda = p.leading('m'), info = 0;
    T *a = p.inOut<T>(0, 0), *tau = p.out<T>(1);
    if (p.size('k') != 0)
      withWorkspace([&](T *work, const int *size) {
        TREADLE_LAPACK(geqrf, &m, &n, a, &lda, tau, work, size, &info);
      });
  }

  static void geqp3(const Problem &p) {
    int m = p.size('m'), n = p.size('n'), lda = p.leading('m'), info = 0;
    T *a = p.inOut<T>(0, 0), *tau = p.out<T>(2);
    int *pivots = p.inOut<int>(1, 1);
    std::vector<Real> reals(2 * size_t(n));
    withWorkspace([&](T *work, const int *size) {
      if constexpr (kIsReal)
        TREADLE_LAPACK(geqp3, &m, &n, a, &lda, pivots, tau, work, size, &info);
      else
        TREADLE_LAPACK(geqp3, &m, &n, a, &lda, pivots, tau, work, size,
                       reals.data(), &info);
    });
  }

  static void orgqr(const Problem &p) {
    int m = p.size('m'), n = p.size('n'), r = p.size('r'), lda = p.leading('m'),
        info = 0;
    T *a = p.inOut<T>(0, 0);
    withWorkspace([&](T *work, const int *size) {
      TREADLE_LAPACK2(orgqr, ungqr, &m, &n, &r, a, &lda, p.in<T>(1), work, size,
                      &info);
    });
  }

  static void ormqr(const Problem &p) {
    int m = p.size('m'), n = p.size('n'), r = p.size('r'), info = 0;
    int lda = p.leading('q'), ldc = p.leading('m');
    // The routine modifies the reflectors while it runs, so it gets a copy.
    std::vector<T> a(p.in<T>(0), p.in<T>(0) + size_t(p.size('q')) * r);
    T *c = p.inOut<T>(2, 0);
    const char *how = *p.option(1) == 'N' ? "N" : kIsReal ? "T" : "C";
    withWorkspace([&](T *work, const int *size) {
      TREADLE_LAPACK2(ormqr, unmqr, p.option(0), how, &m, &n, &r, a.data(),
                      &lda, p.in<T>(1), c, &ldc, work, size, &info);
    });
  }

  static void syevd(const Problem &p) {
    int n = p.size('n'), lda = p.leading('n'), &info = *p.cleared<int>(2);
    T *a = p.inOut<T>(0, 0);
    Real *w = p.cleared<Real>(1);
    bool isLower = *p.option(1) == 'L';
    for (size_t column = 0; column < size_t(n); ++column)
      if (!isFinite(a + column * n + (isLower ? column : 0),
                    isLower ? n - column : column + 1))
        info = kNotFinite;
    if (info != 0)
      return;
    int numReals = kIsReal ? 0 : 1 + 5 * n + 2 * n * n, numIntegers = 3 + 5 * n;
    std::vector<Real> reals(numReals);
    std::vector<int> integers(numIntegers);
    withWorkspace([&](T *work, const int *size) {
      if constexpr (kIsReal)
        TREADLE_LAPACK2(syevd, heevd, p.option(0), p.option(1), &n, a, &lda, w,
                        work, size, integers.data(), &numIntegers, &info);
      else
        TREADLE_LAPACK2(syevd, heevd, p.option(0), p.option(1), &n, a, &lda, w,
                        work, size, reals.data(), &numReals, integers.data(),
                        &numIntegers, &info);
    });
  }

  template <bool divides>
  static void svd(const Problem &p) {
    int m = p.size('m'), n = p.size('n'), lda = p.leading('m'),
        ldvt = p.leading('v');
    int &info = *p.cleared<int>(4);
    T *a = p.inOut<T>(0, 0), *u = p.cleared<T>(2), *vt = p.cleared<T>(3);
    Real *s = p.cleared<Real>(1);
    const char *mode = p.option(0);
    size_t k = p.size('k');
    if (!isFinite(a, size_t(m) * n))
      info = kNotFinite;
    if (info != 0 || k == 0)
      return;
    size_t perValue = divides && *mode != 'N'
                          ? std::max(5 * k + 5, 2 * (k + std::max(m, n)) + 1)
                          : 7;
    std::vector<Real> reals(kIsReal ? 0 : k * perValue);
    std::vector<int> integers(8 * k);
    withWorkspace([&](T *work, const int *size) {
      if constexpr (divides && kIsReal)
        TREADLE_LAPACK(gesdd, mode, &m, &n, a, &lda, s, u, &lda, vt, &ldvt,
                       work, size, integers.data(), &info);
      else if constexpr (divides)
        TREADLE_LAPACK(gesdd, mode, &m, &n, a, &lda, s, u, &lda, vt, &ldvt,
                       work, size, reals.data(), integers.data(), &info);
      else if constexpr (kIsReal)
        TREADLE_LAPACK(gesvd, mode, mode, &m, &n, a, &lda, s, u, &lda, vt,
                       &ldvt, work, size, &info);
      else
        TREADLE_LAPACK(gesvd, mode, mode, &m, &n, a, &lda, s, u, &lda, vt,
                       &ldvt, work, size, reals.data(), &info);
    });
  }

  /// Two real columns hold the parts of each pair of conjugate vectors.
  static void unpackVectors(size_t n, const Real *imaginary, const Real *packed,
                            Complex *vectors) {
    for (size_t column = 0; column < n; ++column) {
      bool isPair = imaginary[column] != 0 && column + 1 < n;
      for (size_t at = column * n; at < (column + 1) * n; ++at) {
        vectors[at] = {packed[at], isPair ? packed[at + n] : 0};
        if (isPair)
          vectors[at + n] = conj(vectors[at]);
      }
      column += isPair;
    }
  }

  static void geev(const Problem &p) {
    int n = p.size('n'), lda = p.leading('n'),
        &info = *p.cleared<int>(3 + kIsReal);
    size_t elements = size_t(n) * n;
    std::vector<T> a(p.in<T>(0), p.in<T>(0) + elements);
    T *w = p.cleared<T>(0), *imaginary = p.cleared<T>(kIsReal);
    Complex *left = p.cleared<Complex>(1 + kIsReal),
            *right = p.cleared<Complex>(2 + kIsReal);
    if (!isFinite(a.data(), elements)) {
      info = kNotFinite;
      return;
    }
    std::vector<Real> reals(2 * (kIsReal ? elements : n));
    withWorkspace([&](T *work, const int *size) {
      if constexpr (kIsReal)
        TREADLE_LAPACK(geev, p.option(0), p.option(1), &n, a.data(), &lda, w,
                       imaginary, reals.data(), &lda, reals.data() + elements,
                       &lda, work, size, &info);
      else
        TREADLE_LAPACK(geev, p.option(0), p.option(1), &n, a.data(), &lda, w,
                       left, &lda, right, &lda, work, size, reals.data(),
                       &info);
    });
    if constexpr (kIsReal) {
      unpackVectors(n, imaginary, reals.data(), left);
      unpackVectors(n, imaginary, reals.data() + elements, right);
    }
  }

  static void gees(const Problem &p) {
    int n = p.size('n'), lda = p.leading('n');
    int *selected = p.cleared<int>(3 + kIsReal),
        &info = *p.cleared<int>(4 + kIsReal);
    T *a = p.inOut<T>(0, 0), *vectors = p.cleared<T>(1), *w = p.cleared<T>(2),
      *imaginary = p.cleared<T>(2 + kIsReal);
    if (!isFinite(a, size_t(n) * n)) {
      info = kNotFinite;
      return;
    }
    std::vector<Real> reals(n);
    withWorkspace([&](T *work, const int *size) {
      if constexpr (kIsReal)
        TREADLE_LAPACK(gees, p.option(0), "N", nullptr, &n, a, &lda, selected,
                       w, imaginary, vectors, &lda, work, size, nullptr, &info);
      else
        TREADLE_LAPACK(gees, p.option(0), "N", nullptr, &n, a, &lda, selected,
                       w, vectors, &lda, work, size, reals.data(), nullptr,
                       &info);
    });
  }

  static void gehrd(const Problem &p) {
    int n = p.size('n'), first = 1, lda = p.leading('n'),
        *info = p.cleared<int>(2);
    T *a = p.inOut<T>(0, 0), *tau = p.out<T>(1);
    withWorkspace([&](T *work, const int *size) {
      TREADLE_LAPACK(gehrd, &n, &first, &n, a, &lda, tau, work, size, info);
    });
  }

  static void sytrd(const Problem &p) {
    int n = p.size('n'), lda = p.leading('n'), *info = p.cleared<int>(4);
    T *a = p.inOut<T>(0, 0);
    withWorkspace([&](T *work, const int *size) {
      TREADLE_LAPACK2(sytrd, hetrd, p.option(0), &n, a, &lda, p.out<Real>(1),
                      p.out<Real>(2), p.out<T>(3), work, size, info);
    });
  }

  static void gtsv(const Problem &p) {
    int n = p.size('n'), r = p.size('r'), ldb = p.leading('n');
    TREADLE_LAPACK(gtsv, &n, &r, p.inOut<T>(0, 0) + (n != 0), p.inOut<T>(1, 1),
                   p.inOut<T>(2, 2), p.inOut<T>(3, 3), &ldb, p.cleared<int>(4));
  }

  /// Factors with `gttrf`, and first moves each pivot that is next to zero.
  static void gttrs(const Problem &p) {
    int n = p.size('n'), r = p.size('r'), info = 0;
    if (n == 0)
      return;
    auto copy = [&](size_t i) {
      return std::vector<T>(p.in<T>(i), p.in<T>(i) + n);
    };
    std::vector<T> lower = copy(0), diagonal = copy(1), upper = copy(2),
                   second(n);
    std::vector<int> pivots(n);
    upper.back() = 0;
    TREADLE_LAPACK(gttrf, &n, lower.data() + 1, diagonal.data(), upper.data(),
                   second.data(), pivots.data(), &info);
    Real largest = 0;
    for (int i = 0; i < n; ++i)
      largest = std::max({largest, std::abs(diagonal[i]), std::abs(upper[i]),
                          std::abs(second[i])});
    Real least =
        std::numeric_limits<Real>::epsilon() * (largest == 0 ? 1 : largest);
    for (T &pivot : diagonal)
      if (std::abs(pivot) < least)
        pivot = pivot == T() ? T(least) : pivot / std::abs(pivot) * least;
    TREADLE_LAPACK(gttrs, "N", &n, &r, lower.data() + 1, diagonal.data(),
                   upper.data(), second.data(), pivots.data(), p.inOut<T>(3, 0),
                   &n, &info);
  }

  /// Every form of a small solve is forward substitution on other views.
  static bool solveSmall(const Problem &p) {
    int order = p.size('q');
    bool isLeft = *p.option(0) == 'L';
    int sides = p.size(isLeft ? 'n' : 'm');
    if (sides < 1 || sides > small::kMaxSides)
      return false;
    return small::withSize(order, [&](auto size) {
      small::View<const T> a{p.in<T>(0), 1, order};
      small::View<T> b{p.inOut<T>(1, 0), 1, p.size('m')};
      bool isTransposed = (*p.option(2) != 'N') == isLeft;
      if (isTransposed)
        std::swap(a.down, a.across);
      if (!isLeft)
        std::swap(b.down, b.across);
      if ((*p.option(1) == 'L') == isTransposed) {
        a = {&a(order - 1, order - 1), -a.down, -a.across};
        b = {&b(order - 1, 0), -b.down, b.across};
      }
      small::solveLower<size>(a, *p.option(3) == 'U', b, sides);
    });
  }

  static void trsm(const Problem &p) {
    if constexpr (kIsReal)
      if (solveSmall(p))
        return;
    p.inOut<T>(1, 0);
    LargeMatrices<T>::solveSides(p, 0, p.size(*p.option(0) == 'L' ? 'n' : 'm'));
  }
};

struct Routine {
  absl::string_view name;
  /// For each option, the letters that it may be.
  absl::string_view options;
  absl::string_view signature;
  void (*solve)(const Problem &);
  /// Checks constraints on the sizes that the signature cannot express.
  bool (*fits)(const Batch &, absl::string_view options) = nullptr;
  /// Does the work of `solve` on all threads.
  void (*solveInBlocks)(const Problem &) = nullptr;
};

} // namespace

static bool hasSide(const Batch &b, absl::string_view options) {
  return b.getSize('q') == b.getSize(options[0] == 'L' ? 'm' : 'n');
}

static bool fitsReflectors(const Batch &b, absl::string_view options) {
  return hasSide(b, options) &&
         b.getSize('r') <= std::min(b.getSize('q'), b.getSize('s'));
}

static bool isTall(const Batch &b, absl::string_view) {
  return b.getSize('m') >= b.getSize('n') && b.getSize('n') >= b.getSize('r');
}

static bool fitsVectors(const Batch &b, absl::string_view options) {
  bool isFull = options == "A";
  return options == "N" || (b.getSize('u') == b.getSize(isFull ? 'm' : 'k') &&
                            b.getSize('v') == b.getSize(isFull ? 'n' : 'k'));
}

template <typename T, typename R = Routines<T>>
static constexpr Routine kRoutines[] = {
    {"gees", "NV",
     R::kIsReal ? "Tnn -> Tnn Tnn Tn Tn I I" : "Tnn -> Tnn Tnn Tn I I",
     R::gees},
    {"geev", "NV NV",
     R::kIsReal ? "Tnn -> Tn Tn Cnn Cnn I" : "Tnn -> Tn Cnn Cnn I", R::geev},
    {"gehrd", "", "Tnn -> Tnn Tp I", R::gehrd},
    {"geqp3", "", "Tmn In -> Tmn In Tk", R::geqp3},
    {"geqrf", "", "Tmn -> Tmn Tk", R::geqrf},
    {"gesdd", "ANS", "Tmn -> Tmn Rk Tmu Tvn I", R::template svd<true>,
     fitsVectors},
    {"gesvd", "ANS", "Tmn -> Tmn Rk Tmu Tvn I", R::template svd<false>,
     fitsVectors},
    {"getrf", "", "Tmn -> Tmn Ik I", R::getrf, nullptr,
     LargeMatrices<T>::getrf},
    {"gtsv", "", "Tn Tn Tn Tnr -> Tn Tn Tn Tnr I", R::gtsv},
    {"gttrs", "", "Tn Tn Tn Tnr -> Tnr", R::gttrs},
    {"orgqr", "", "Tmn Tr -> Tmn", R::orgqr, isTall},
    {"ormqr", "LR NC", "Tqs Tr Tmn -> Tmn", R::ormqr, fitsReflectors},
    {"potrf", "LU", "Tnn -> Tnn I", R::potrf, nullptr, LargeMatrices<T>::potrf},
    {"syevd", "NV LU", "Tnn -> Tnn Rn I", R::syevd},
    {"sytrd", "LU", "Tnn -> Tnn Rn Rp Tp I", R::sytrd},
    {"trsm", "LR LU NTC NU", "Tqq Tmn -> Tmn", R::trsm, hasSide,
     LargeMatrices<T>::trsm}};

static const Routine *findRoutines(const CallSite &site) {
  switch (site.operands.empty() ? TreadleBool
                                : site.operands[0].getElementType()) {
  case TreadleF32:
    return kRoutines<float>;
  case TreadleF64:
    return kRoutines<double>;
  case TreadleC64:
    return kRoutines<std::complex<float>>;
  case TreadleC128:
    return kRoutines<std::complex<double>>;
  default:
    return nullptr;
  }
}

static absl::StatusOr<CallHandler> bindRoutine(const CallSite &site,
                                               size_t row) {
  const Routine *routines = findRoutines(site);
  if (!routines)
    return absl::InvalidArgumentError(
        absl::StrCat("expected f32, f64, c64 or c128, but got ",
                     Shape::tuple(site.operands).toString()));
  const Routine &routine = routines[row];
  std::vector<std::string> names = absl::StrSplit(
      std::string(findLapackRoutine({routine.name.data(), routine.name.size()})
                      ->options),
      ' ', absl::SkipEmpty());
  std::string options;
  for (absl::string_view allowed :
       absl::StrSplit(routine.options, ' ', absl::SkipEmpty())) {
    const std::string &name = names[options.size()];
    TREADLE_ASSIGN_OR_RETURN(absl::string_view letter, site.getString(name));
    if (letter.size() != 1 || allowed.find(letter) == allowed.npos)
      return absl::InvalidArgumentError(
          absl::StrCat("expected '", name, "' to be a letter from \"", allowed,
                       "\", but got \"", letter, "\""));
    options += letter[0];
  }
  bool hasWorkspace = routine.name != "getrf" && routine.name != "potrf" &&
                      routine.name != "trsm";
  TREADLE_ASSIGN_OR_RETURN(Batch batch,
                           Batch::match(site, routine.signature, hasWorkspace));
  batch.options = options;
  if (routine.fits && !routine.fits(batch, options))
    return absl::InvalidArgumentError(absl::StrCat(
        "the sizes of ", Shape::tuple(site.operands).toString(), " -> ",
        Shape::tuple(site.results).toString(), " do not agree"));
  if (routine.solveInBlocks && isWorthBlocks(batch))
    return forEachProblemInTurn(std::move(batch), routine.solveInBlocks);
  return forEachProblem(std::move(batch), routine.solve);
}

absl::Status registerLapack() {
  absl::Status status;
  for (size_t row = 0; row < std::size(kRoutines<float>); ++row)
    status.Update(registerCall(
        absl::StrCat(TREADLE_LAPACK_PREFIX, kRoutines<float>[row].name),
        [row](const CallSite &site) { return bindRoutine(site, row); }));
  return status;
}

} // namespace treadle::library
