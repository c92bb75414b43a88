// Package scenario holds only tests. They run the real dsssched as users do, and
// kill it, starve it and lie to it. DSSSCHED_LONG_TESTS=1 runs them at full length.
package scenario
