# From 1.18 on, SciPy's BLAS may take 64-bit integers, and names its type.
has_blas_int = meson.get_compiler('cython').compiles(
  'from scipy.linalg.cython_blas cimport blas_int', name: 'SciPy has blas_int',
)
configure_file(
  input: 'blas_types.pxd.in',
  output: 'blas_types.pxd',
  configuration: {'BLAS_INT': has_blas_int ? 'from scipy.linalg.cython_blas cimport blas_int' : 'ctypedef int blas_int'},
)

py.extension_module(
  '_train', '_train.pyx',
  cython_args: cython_flags + ['-I', meson.current_build_dir(), '--module-name', 'backsolve._train'],
  c_args: strict_flags + dispatch_flags + ['-fno-math-errno'],
  link_with: per_isa['sweep'] + per_isa['single_sweep'],
  dependencies: core_dep,
  subdir: 'backsolve',
  install: true,
)
