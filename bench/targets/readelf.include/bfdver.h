/* What binutils' build would generate. Only --version and --help print these. */
#define BFD_VERSION_STRING ""
#define REPORT_BUGS_TO ""
