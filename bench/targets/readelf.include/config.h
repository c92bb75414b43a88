/* What binutils' configure script would find on Linux with glibc, and the
 * renamings that put readelf under its harness, ../readelf.c. */
#ifndef READELF_CONFIG_H
#define READELF_CONFIG_H

#define _GNU_SOURCE 1
#define PACKAGE "binutils"
#define DEFAULT_FOR_FOLLOW_LINKS 1
#define HAVE_ALLOCA_H 1
#define HAVE_BYTESWAP_H 1
#define HAVE_DECL_BASENAME 1
#define HAVE_DECL_BSWAP_16 1
#define HAVE_DECL_BSWAP_32 1
#define HAVE_DECL_BSWAP_64 1
#define HAVE_DECL_ENVIRON 1
#define HAVE_DECL_STPCPY 1
#define HAVE_DECL_STRNLEN 1
#define HAVE_FCNTL_H 1
#define HAVE_FSEEKO 1
#define HAVE_LIMITS_H 1
#define HAVE_MBSTATE_T 1
#define HAVE_STDLIB_H 1
#define HAVE_STRING_H 1
#define HAVE_SYS_STAT_H 1
#define HAVE_SYS_TYPES_H 1
#define HAVE_UNISTD_H 1

/* These come first so that the macros below rename calls, not declarations. */
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>

FILE *input_open(const char *path);
int input_stat(const char *path, struct stat *status);

#define main readelf_main
#define fopen(path, mode) input_open(path)
#define stat(path, status) input_stat(path, status)
#define lrealpath input_realpath
/* The user's locale would change which code an input reaches. */
#define setlocale(category, locale) ((void)0)
/* Warnings count towards the limit on output, and a failed assertion still prints. */
#undef stderr
#define stderr stdout

#endif
