//===- CallAttributes.h - What a custom call tells its target -------------===//
//
// The target of a StableHLO custom call gets the entries of the call's
// `backend_config` as its attributes, and these besides. Stored executables
// depend on them.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CALLATTRIBUTES_H
#define TREADLE_CALLATTRIBUTES_H

/// A nested dictionary `d` is an empty string with the name "d/", and its entry
/// `x` has the name "d/x".
#define TREADLE_DICTIONARY_SEPARATOR '/'

/// An array of i64: the layout that the call asks for, fastest dimension first,
/// of each operand and then each result. The arrays have been transposed to
/// these layouts, so their types are row-major. Absent if none was.
#define TREADLE_CALL_LAYOUTS "treadle.layouts"

/// An array of i64: the positions of the tokens among the operands and then the
/// results. Each has the type bool[0]. Absent if there are none.
#define TREADLE_CALL_TOKENS "treadle.tokens"

#endif // TREADLE_CALLATTRIBUTES_H
