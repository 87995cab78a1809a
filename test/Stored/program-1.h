/* Written by treadle-compile. Do not edit. */

#ifndef TREADLE_PROGRAM_program_1_H
#define TREADLE_PROGRAM_program_1_H

#include <treadle/CAPI/Runtime.h>

#if TREADLE_ABI_VERSION != 1
#error "program_1 was compiled for version 1 of Treadle's ABI"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* For treadleProgramLoad. */
extern const TreadleExecutable program_1_executable;

/* Runs the loaded program, and waits. Arrays are dense and row-major.
 *   argument0: f32[4,4]
 *   argument1: i32[2]
 *   result0: f32[4]
 *   result1: f32[2,4]
 */
static inline TreadleStatus *program_1_call(
    const TreadleProgram *program,
    const float *argument0,
    const int32_t *argument1,
    float *result0,
    float *result1) {
  const void *arguments[] = {argument0, argument1, NULL};
  void *results[] = {result0, result1, NULL};
  return treadleProgramCall(program, 2, arguments, 2, results);
}

#ifdef __cplusplus
}
#endif

#endif
