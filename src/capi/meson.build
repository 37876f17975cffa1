# libbacksolve, and what other builds need to find and call it.
#
# In the Python package everything lies in one folder, as it does in the build directory,
# so the same files are right for a wheel and for an editable install. Alone, it takes the usual places.
fs = import('fs')

if get_option('library_only')
  library_dir = get_option('prefix') / get_option('libdir')
  include_dir = get_option('prefix') / get_option('includedir')
  pkgconfig_dir = library_dir / 'pkgconfig'
  cmake_dir = library_dir / 'cmake' / 'backsolve'
  versioning = {'version': meson.project_version()}
  link_flags = sanitizer_flags
else
  library_dir = py.get_install_dir() / 'backsolve' / 'capi'
  include_dir = library_dir
  pkgconfig_dir = library_dir
  cmake_dir = library_dir
  versioning = {}  # a wheel cannot hold symbolic links
  link_flags = sanitizer_flags + ['-Wl,-rpath,${libdir}']
endif

# Meson links with --no-undefined, so this library fails to build if the core touches Python.
libbacksolve = shared_library(
  'backsolve',
  link_whole: core,
  link_with: per_isa['kernels'],
  dependencies: libm,
  link_args: strict_link_flags + [
    '-Wl,--gc-sections', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  link_depends: 'exports.map',
  install: true,
  install_dir: library_dir,
  kwargs: versioning,
)

foreach name : ['backsolve.h', 'backsolve.pxd', 'backsolve.f90']
  configure_file(input: name, output: name, copy: true, install_dir: include_dir, install_tag: 'devel')
endforeach

# Each names the other folders from its own, so an installation can be moved.
foreach name, folder : {
  'backsolve.pc': pkgconfig_dir,
  'backsolve-config.cmake': cmake_dir,
  'backsolve-config-version.cmake': cmake_dir,
}
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'VERSION': meson.project_version(),
      'LIBRARY_DIR': fs.relative_to(library_dir, folder),
      'INCLUDE_DIR': fs.relative_to(include_dir, folder),
      'LINK_FLAGS': ' '.join(link_flags),
    },
    install_dir: folder,
    install_tag: 'devel',
  )
endforeach
