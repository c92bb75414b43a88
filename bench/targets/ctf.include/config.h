/* What libctf's configure script would find on Linux with glibc. */
#define PACKAGE "libctf"
#define HAVE_BYTESWAP_H 1
#define HAVE_DECL_ASPRINTF 1
#define HAVE_DECL_BSWAP_16 1
#define HAVE_DECL_BSWAP_32 1
#define HAVE_DECL_BSWAP_64 1
#define HAVE_DECL_STPCPY 1
#define HAVE_DECL_VASPRINTF 1
#define HAVE_ENDIAN_H 1
#define HAVE_O_CLOEXEC 1
#define HAVE_PREAD 1
#define HAVE_QSORT_R 1
#define HAVE_QSORT_R_ARG_LAST 1
#define HAVE_STDINT_H 1
