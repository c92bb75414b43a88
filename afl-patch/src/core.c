/* The client and the core as one file, for the plug-in and the hooks to include. */
#include "dsssched.c"

#include "colorization.c"
#include "crossover.c"
#include "findings.c"
#include "graft.c"
#include "leftovers.c"
#include "limits.c"
#include "stages.c"
#include "tape.c"
#include "turns.c"
