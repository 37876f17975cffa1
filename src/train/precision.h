/* sweep.pyx is built in both precisions. Code outside it only passes pointers to such numbers along. */
#ifndef BS_PRECISION_H
#define BS_PRECISION_H
#ifdef BS_SINGLE
typedef float real;
#else
typedef double real;
#endif
#endif
