/* The plug-in for an unpatched AFL++, as one file to compile. */
#include "../core/core.c"

#include "buffers.c"
#include "callbacks.c"
#include "entries.c"
#include "imports.c"
#include "layout.c"
#include "memory.c"
#include "mutators.c"
#include "process.c"
#include "steering.c"
#include "traces.c"
#include "trimming.c"
