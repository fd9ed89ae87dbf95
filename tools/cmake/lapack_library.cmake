# The target jute_lapack: OpenBLAS's LAPACK behind runtime/process/lapack/api.h.
#
# OpenBLAS is linked statically, so that no other BLAS in the process can stand in for a symbol.

# Debian and conda-forge name the build with 64-bit integers differently.
find_library(OPENBLAS_ARCHIVE NAMES libopenblas64.a libopenblas64_.a)
require(OPENBLAS_ARCHIVE "OpenBLAS with 64-bit integers" libopenblas64-pthread-dev)
find_library(GFORTRAN_LIBRARY libgfortran.so.5)
require(GFORTRAN_LIBRARY "GNU Fortran's runtime" libgfortran5)

add_library(jute_lapack MODULE runtime/process/lapack/api.cpp)
target_include_directories(jute_lapack PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(jute_lapack PRIVATE -fno-sanitize=all)
target_link_libraries(jute_lapack PRIVATE ${OPENBLAS_ARCHIVE} ${GFORTRAN_LIBRARY} Threads::Threads)
target_link_options(jute_lapack PRIVATE -s LINKER:--version-script=${PROJECT_SOURCE_DIR}/runtime/process/lapack/exports.map
                    LINKER:--gc-sections,--as-needed,-z,defs,-z,noexecstack -fno-sanitize=all)
