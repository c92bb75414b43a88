// Package steering tests `dsssched run` as a user would: with the real daemon, each AFL++
// that Debian ships, and dssfuzz. It has only tests.
//
// A loaded machine must not fail them. So they wait for conditions, and measure a round by
// its executions of a target that sleeps, which load can only make fewer.
package steering
