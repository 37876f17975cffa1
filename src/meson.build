cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)
python_headers = py.dependency().partial_dependency(compile_args: true, includes: true)
core_includes = include_directories('.', 'capi', 'simd')

cython_flags = [
  '-I', meson.current_source_dir(),
  '-X', 'boundscheck=@0@,initializedcheck=@0@,wraparound=False,cdivision=True'.format(checks ? 'True' : 'False'),
  '-X', 'freethreading_compatible=True',  # no module has state, and each thread has its own workspace
]

# A target's own flags follow the user's CFLAGS, so these undo what would change its arithmetic or its instructions.
# The linker needs them too: it would add start-up code that flushes subnormals to zero in the whole process.
user_flags = cc.cmd_array() + get_option('c_args') + get_option('c_link_args')
strict_flags = ('-Ofast' in user_flags ? ['-O3'] : []) + ['-fno-fast-math']
strict_link_flags = strict_flags + ['-fno-unsafe-math-optimizations'] + cc.get_supported_arguments('-mno-daz-ftz')

isas = ['baseline']
if host_machine.cpu_family() == 'x86_64'
  isas = get_option('kernels')
  # -march leaves alone an extension that was asked for by name. Every later vector extension goes with SSE3.
  strict_flags += ['-march=x86-64', '-msse2', '-mfpmath=sse', '-mno-sse3'] + cc.get_supported_arguments(
    '-mno-abm', '-mno-adx', '-mno-apxf', '-mno-bmi', '-mno-bmi2', '-mno-gfni', '-mno-lzcnt', '-mno-movbe',
    '-mno-popcnt', '-mno-prefetchwt1', '-mno-prfchw', '-mno-sahf', '-mno-sse2avx', '-mno-tbm', '-mno-xsave',
  )
endif
avx2_flags = ['-mavx2', '-mfma', '-mpopcnt']
isa_flags = {
  'baseline': ['-DLANES=2'],
  'avx2': ['-DLANES=4'] + avx2_flags,
  'avx512': ['-DLANES=8'] + avx2_flags + ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512'],
}

# Fused multiply-adds are written out, never left to the compiler, so that every tile shape rounds alike.
# Each function gets a section, so that the linker can drop Cython's module set-up from libbacksolve.
kernel_flags = strict_flags + [
  '-ffp-contract=off', '-fno-trapping-math', '-fno-math-errno', '-ffunction-sections', '-fdata-sections',
  '-Wno-unused-function',  # a part may be included for only some of its functions
  '-DCYTHON_INLINE=inline __attribute__((always_inline))',
]

# Each of these sources is built once for every instruction set, with a macro that names its entry point.
per_isa = {}
foreach name, part : {
  'kernels': {'source': 'kernels.pyx', 'entry': 'BS_FILL_KERNELS=bs_fill_'},
  'sweep': {'source': 'train/sweep.pyx', 'entry': 'BS_GET_SWEEP=bs_sweep_'},
  'single_sweep': {'source': 'train/sweep.pyx', 'entry': 'BS_GET_SWEEP=bs_single_sweep_', 'flags': ['-DBS_SINGLE']},
}
  libraries = []
  foreach isa : isas
    libraries += static_library(
      f'@name@_@isa@', part['source'],
      cython_args: cython_flags + ['--module-name', f'@name@_@isa@'],
      c_args: kernel_flags + isa_flags[isa] + part.get('flags', []) + [f'-DISA_NAME="@isa@"', '-D' + part['entry'] + isa],
      include_directories: core_includes,
      dependencies: python_headers,
      gnu_symbol_visibility: 'hidden',
      pic: true,
      build_by_default: false,
    )
  endforeach
  per_isa += {name: libraries}
endforeach

dispatch_flags = []
foreach isa : isas
  dispatch_flags += '-DBS_HAS_' + isa.to_upper()
endforeach

core = static_library(
  'core', 'capi/entry.pyx', 'simd/dispatch.c',
  cython_args: cython_flags,
  c_args: kernel_flags + dispatch_flags + ['-DBS_VERSION_STRING="@0@"'.format(meson.project_version())],
  include_directories: core_includes,
  dependencies: python_headers,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
core_dep = declare_dependency(
  link_with: [core] + per_isa['kernels'],
  link_args: strict_link_flags,
  include_directories: core_includes,
  dependencies: libm,
)

subdir('capi')
if get_option('library_only')
  subdir_done()
endif

py.extension_module(
  '_core', '_core.pyx',
  cython_args: cython_flags + ['--module-name', 'backsolve._core'],
  c_args: strict_flags,
  dependencies: core_dep,
  subdir: 'backsolve',
  install: true,
)

subdir('train')
