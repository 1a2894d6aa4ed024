#ifndef MALT_DUMP_SYMBOLS_DEMANGLE_H
#define MALT_DUMP_SYMBOLS_DEMANGLE_H

/* The source's name for a symbol of C++, or of a Fortran module from gfortran, Intel's compiler or
 * flang, as module::procedure. Any other comes back without its version. The caller frees it. */
char *demangle(const char *symbol);

#endif
