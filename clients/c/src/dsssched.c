/* The dsssched client as one file to compile or include. Only the calls of
 * dsssched.h are visible outside it. */
#define DSS_PRIVATE static __attribute__((unused))

#include "dss_base.c"
#include "dss_client.c"
#include "dss_decode.c"
#include "dss_encode.c"
#include "dss_entries.c"
#include "dss_link.c"
#include "dss_offers.c"
#include "dss_session.c"
#include "dss_sha256.c"
#include "dss_trace.c"
