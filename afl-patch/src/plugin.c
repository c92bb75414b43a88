/* The plug-in for an unpatched AFL++, as one file to compile. */
#include "core.c"

#include "plugin_buffers.c"
#include "plugin_callbacks.c"
#include "plugin_entries.c"
#include "plugin_imports.c"
#include "plugin_layout.c"
#include "plugin_memory.c"
#include "plugin_mutators.c"
#include "plugin_process.c"
#include "plugin_steering.c"
#include "plugin_traces.c"
#include "plugin_trimming.c"
